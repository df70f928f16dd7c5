// Turns input into calls of Python's actions. See surface.py for their meaning.

const PATIENCE_MS = 3000
const DOUBLE_CLICK_MS = 500
const SUPERSEDED = new Set(["slide", "hover", "input", "resize", "viewport"])
const SLIDER_KEYS = /^(Arrow|Page|Home$|End$)/

// One message is in flight at a time, so a slow server drops drag steps and never lags.
function openChannel(model, settled) {
  // In a notebook Panel waits 50 ms before it sends anything; this channel paces itself.
  const manager = model.document?.roots().find((root) => root.type.endsWith("CommManager"))
  manager?.setv({debounce: 0}, {sync: false})
  const waiting = []
  let sent = null
  let timer
  function next() {
    clearTimeout(timer)
    const answered = sent
    sent = waiting.shift() ?? null
    if (sent) {
      model.send_msg({event: sent.event, call: sent.call})
      timer = setTimeout(next, PATIENCE_MS)
    }
    answered?.then?.()
    settled(sent === null)
  }
  model.on("msg:custom", next)
  return (event, action, extra = [], then = null) => {
    const call = [...[action].flat(), ...extra]
    const subject = JSON.stringify([event, action, extra[0]?.gesture])
    const countsEachTime = extra[0]?.key
    if (SUPERSEDED.has(event) && !countsEachTime && waiting.at(-1)?.subject === subject) {
      waiting.pop()
    }
    waiting.push({event, call, subject, then})
    if (sent === null) next()
  }
}

function listener(event, kind) {
  for (const element of event.composedPath()) {
    // A surface in one of the slots answers for its own elements.
    if (!(element instanceof Node && event.currentTarget.contains(element))) continue
    const action = element.described?.[`on-${kind}`]
    if (action) return [element, action]
  }
  return []
}

function shares(element, event) {
  const {left, top, width, height} = element.getBoundingClientRect()
  const within = (share) => Math.min(1, Math.max(0, share))
  return [within((event.clientX - left) / width), within((event.clientY - top) / height)]
}

function listenToControls(root, send, redraw) {
  const on = (type, kind, handle) =>
    root.addEventListener(type, (event) => {
      const [element, action] = listener(event, kind)
      if (element) handle(element, action, event)
    })
  const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value)
  // Python's value returns once it has answered, which also takes back a refused entry.
  const commit = (kind) => (field, action) => {
    const value = valueOf(field)
    send(kind, action, [value], () => {
      if (valueOf(field) !== value) return
      field.editing = false
      redraw()
    })
  }
  root.addEventListener("input", (event) => (event.target.editing = true), true)
  // The browser tells of no change when the same value is entered again, yet that can mean
  // something, as with the row to start from.
  const isUnchanged = (field) => field.tagName === "INPUT" && field.value === field.getAttribute("value")
  root.addEventListener("focusout", ({target}) => isUnchanged(target) && (target.editing = false))
  on("keydown", "change", (field, action, {key}) => {
    if (key === "Enter" && isUnchanged(field)) commit("change")(field, action)
  })
  on("change", "change", commit("change"))
  on("input", "input", commit("input"))
  const dropRepeat = (event) => {
    if (event.detail < 2 || !event.target.closest("button:not([data-repeats])")) return
    event.preventDefault()
    event.stopImmediatePropagation()
  }
  root.addEventListener("click", dropRepeat, true)
  on("click", "click", (_, action) => send("click", action))
  on("click", "pick", (element, action, event) => send("pick", action, [shares(element, event)]))
  on("dblclick", "double", (_, action) => send("double", action))
  on("keydown", "escape", (_, action, event) => event.key === "Escape" && send("escape", action))
  on("submit", "submit", (form, action, event) => {
    event.preventDefault()
    send("submit", action, [Object.fromEntries(new FormData(form))])
  })
}

function listenToSliders(root, send) {
  let drag = null
  let hovered = []
  let keyGesture = 0
  let clicked = null
  const usable = (element) => element && element.getAttribute("aria-disabled") !== "true"
  const isNear = (press, event) => Math.abs(event.clientX - press.x) <= 8
  function slide(event, done) {
    const {element, action, gesture} = drag
    // A grip slides along the track that holds it.
    const [at] = shares(element.closest(".track") ?? element, event)
    element.style.setProperty("--dragged", at)
    const release = () => drag?.element !== element && element.style.removeProperty("--dragged")
    send("slide", action, [{at, key: null, gesture, done}], done ? release : null)
    drag.last = event
  }
  function hover(event) {
    const now = event ? listener(event, "hover") : []
    if (hovered[0] && hovered[0] !== now[0]) send("hover", hovered[1], [null])
    if (now[0]) send("hover", now[1], [shares(now[0], event)])
    hovered = now
  }
  root.addEventListener("pointerdown", (event) => {
    const [element, action] = listener(event, "slide")
    if (!usable(element) || event.button) return
    hover(null)
    // Both clicks of a double click are one move, so that it starts where the first one did.
    const again = clicked?.element === element && event.timeStamp - clicked.gesture < DOUBLE_CLICK_MS
    const gesture = again && isNear(clicked, event) ? clicked.gesture : event.timeStamp
    drag = {element, action, gesture, x: event.clientX}
    element.setPointerCapture(event.pointerId)
    // A finger may be starting to scroll, so it moves nothing until it goes sideways or lifts.
    if (event.pointerType !== "touch") slide(event, false)
  })
  root.addEventListener("pointermove", (event) => {
    if (!drag) return event.pointerType !== "touch" && hover(event)
    if (drag.last || !isNear(drag, event)) slide(event, false)
  })
  root.addEventListener("pointerup", (event) => {
    if (drag) slide(event, true)
    clicked = drag && isNear(drag, event) ? drag : null
    drag = null
  })
  root.addEventListener("pointercancel", () => {
    if (drag?.last) slide(drag.last, true)
    drag = null
  })
  root.addEventListener("pointerleave", () => hover(null))
  root.addEventListener("keydown", (event) => {
    const action = event.target.described?.["on-slide"]
    if (!action || !usable(event.target) || !SLIDER_KEYS.test(event.key)) return
    event.preventDefault()
    event.stopPropagation()
    // A held key repeats faster than a slow server answers.
    if (event.repeat && root.dataset.busy === "true") return
    if (!event.repeat) keyGesture = event.timeStamp
    send("slide", action, [{at: null, key: event.key, gesture: keyGesture, done: true}])
  })
}

// A press anywhere else closes a popover; the button that opened it closes it by itself.
function listenToOutsidePresses(root, send, signal) {
  const close = (event) => {
    const path = event.composedPath()
    for (const popover of root.querySelectorAll(".popover")) {
      const action = popover.described["on-escape"]
      const inside = path.some((node) => node === popover || node.described?.["data-keeps-popover"])
      if (action && !inside) send("escape", action)
    }
  }
  document.addEventListener("pointerdown", close, {signal})
}

function mount(model, root, {view, painted = () => {}} = {}) {
  const send = openChannel(model, (idle) => (root.dataset.busy = !idle))
  const sizes = new ResizeObserver((entries) => {
    for (const {target} of entries) {
      const action = target.described["on-resize"]
      // Bokeh lays out only what its own containers resize.
      if (!action) view?.invalidate_layout()
      else if (target.offsetWidth) send("resize", action, [target.offsetWidth])
    }
  })
  // Panel renders only those children that have a parent, so they wait for their slots in one.
  const parts = model.get_child("parts")
  document.createElement("div").append(...parts)
  const mounted = (element) => {
    if (element.dataset.part) element.append(parts[element.dataset.part])
    sizes.observe(element)
  }
  const redraw = () => {
    patchChildren(root, JSON.parse(model.tree), mounted)
    painted()
  }
  listenToControls(root, send, redraw)
  listenToSliders(root, send)
  model.on("tree", redraw)
  const removed = new AbortController()
  listenToOutsidePresses(root, send, removed.signal)
  model.on("remove", () => {
    sizes.disconnect()
    removed.abort()
  })
  redraw()
  return send
}

