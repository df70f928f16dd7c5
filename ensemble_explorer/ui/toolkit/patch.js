// Makes the DOM match a description from Python: text, or [tag, attributes, children].
// Nothing is parsed as HTML, and elements that stay keep their focus and pointer capture.

const SVG = "http://www.w3.org/2000/svg"

function patchChildren(parent, wanted, mounted) {
  const keyed = new Map()
  const loose = []
  for (const node of parent.childNodes) {
    if (node.described?.key === undefined) loose.push(node)
    else keyed.set(node.described.key, node)
  }
  const nodes = wanted.map((item) => {
    const name = typeof item === "string" ? "#text" : item[0]
    const fits = (node) => node?.nodeName.toLowerCase() === name.toLowerCase()
    const key = name === "#text" ? undefined : item[1].key
    if (key !== undefined && fits(keyed.get(key))) return keyed.get(key)
    const index = key === undefined ? loose.findIndex(fits) : -1
    if (index >= 0) return loose.splice(index, 1)[0]
    if (name === "#text") return document.createTextNode("")
    return name === "svg" || parent.namespaceURI === SVG
      ? document.createElementNS(SVG, name)
      : document.createElement(name)
  })
  const kept = new Set(nodes)
  for (const node of [...parent.childNodes]) {
    if (kept.has(node)) continue
    if (node.opener && node.matches(":focus-within")) node.opener.focus({preventScroll: true})
    node.remove()
  }
  nodes.forEach((node, index) => {
    const there = parent.childNodes[index] ?? null
    if (there !== node) parent.insertBefore(node, there)
    if (typeof wanted[index] !== "string") patchElement(node, wanted[index], mounted)
    else if (node.data !== wanted[index]) node.data = wanted[index]
  })
}

function patchElement(element, [, attributes, children], mounted) {
  const before = element.described ?? {}
  element.described = attributes
  for (const name in before) if (!(name in attributes)) element.removeAttribute(name)
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "key" || name.startsWith("on-") || value === before[name]) continue
    element.setAttribute(name, value === true ? "" : value)
  }
  if (!("data-part" in attributes)) patchChildren(element, children, mounted)
  if (!element.editing) {
    if (attributes.type === "checkbox") element.checked = "checked" in attributes
    else if ("value" in attributes && element.value !== String(attributes.value)) {
      element.value = attributes.value
    }
  }
  if (["on-resize", "data-part"].some((name) => name in attributes && !(name in before))) {
    mounted(element)
  }
  if ("data-reveal" in attributes && attributes["data-reveal"] !== before["data-reveal"]) {
    // Only its own column scrolls, never a notebook around it.
    const column = element.parentElement
    const hidden = element.offsetTop + element.offsetHeight - column.clientHeight
    column.scrollTop = Math.min(element.offsetTop, Math.max(column.scrollTop, hidden + 16))
  }
  if (attributes.autofocus && !before.autofocus) {
    element.opener = element.getRootNode().activeElement
    element.focus({preventScroll: true})
  }
}

