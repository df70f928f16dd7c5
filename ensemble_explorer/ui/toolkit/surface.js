export function render({model, view}) {
  const root = document.createElement("div")
  root.className = "root"
  mount(model, root, {view})
  return root
}
