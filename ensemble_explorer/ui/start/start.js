const PIECE_BYTES = 2 ** 19

function base64Of(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader()
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "")
    reader.onerror = reject
    reader.readAsDataURL(blob)
  })
}

function identify(cookie) {
  const [pair] = cookie.split(";")
  const stored = document.cookie.split("; ").find((one) => one.split("=")[0] === pair.split("=")[0])
  if (stored === pair) return
  // Another new tab may have been quicker, and uploads must not go to a key that nobody keeps.
  const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload"
  if (stored && !isReload) location.reload()
  else document.cookie = cookie
}

function follow(model) {
  const show = (query) => history.replaceState(history.state, "", location.pathname + query)
  const update = () => model.query !== null && show(model.query)
  update()
  model.on("query", update)
  model.on("destination", () => {
    show("") // So that Back leads to the start page.
    location.assign(model.destination)
  })
}

export function render({model}) {
  const root = document.createElement("div")
  root.className = "root"
  const send = mount(model, root)
  if (model.cookie) identify(model.cookie)
  follow(model)
  let queue = Promise.resolve()

  async function upload(file) {
    let offset = 0
    do {
      const piece = await base64Of(file.slice(offset, offset + PIECE_BYTES))
      await new Promise((done) => send("upload", "receive", [file.name, file.size, offset, piece], done))
      offset += PIECE_BYTES
      // The bar goes when Python has refused the file.
    } while (offset < file.size && root.querySelector("progress.upload"))
  }
  function take(files) {
    for (const file of files) queue = queue.then(() => upload(file)).catch(console.warn)
  }
  root.addEventListener("change", ({target}) => {
    if (target.type !== "file") return
    take([...target.files])
    target.value = ""
  })
  root.addEventListener("dragover", (event) => {
    event.preventDefault()
    root.classList.add("dropping")
  })
  root.addEventListener("dragleave", () => root.classList.remove("dropping"))
  root.addEventListener("drop", (event) => {
    event.preventDefault()
    root.classList.remove("dropping")
    take([...event.dataTransfer.files])
  })
  return root
}
