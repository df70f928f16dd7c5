function download({name, kind, encoded}) {
  const link = document.createElement("a")
  link.href = URL.createObjectURL(new Blob([Uint8Array.fromBase64(encoded)], {type: kind}))
  link.download = name
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}

export function render({model, view}) {
  const root = document.createElement("div")
  root.className = "root"
  const send = mount(model, root, {view})
  model.on("msg:custom", (message) => message.name && download(message))
  root.addEventListener("click", ({target}) => {
    if (target.closest("[data-chooses]")) root.querySelector("[type=file]").click()
  })
  root.addEventListener("submit", ({target}) => target.reset())
  root.addEventListener("change", ({target}) => {
    const file = target.files?.[0]
    if (!file) return
    const reader = new FileReader()
    reader.onload = () => send("upload", "load", [file.name, reader.result.split("base64,")[1] ?? ""])
    // One byte too many is enough for Python to refuse a file by its size.
    reader.readAsDataURL(file.slice(0, Number(target.dataset.limit) + 1))
    target.value = ""
  })
  return root
}
