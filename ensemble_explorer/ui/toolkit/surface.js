export function render({model}) {
  const root = document.createElement("div")
  root.className = "root"
  mount(model, root)
  return root
}
