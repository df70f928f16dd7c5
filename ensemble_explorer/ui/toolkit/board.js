// A scrolling area in which the plot covers only the part that Python has drawn.

export function render({model, view}) {
  const [scroller, canvas, overlay] = ["root scroller", "canvas", "overlay"].map((className) =>
    Object.assign(document.createElement("div"), {className}),
  )
  canvas.setAttribute("aria-hidden", "true")
  canvas.inert = true
  canvas.append(model.get_child("plot"))
  scroller.append(overlay, canvas)

  const send = mount(model, overlay, () => {
    const {width, height} = canvas.style
    canvas.style.cssText = overlay.querySelector(".window")?.style.cssText ?? ""
    // Bokeh lays out only what its own containers resize.
    if (width !== canvas.style.width || height !== canvas.style.height) view.invalidate_layout()
  })
  const report = () => {
    const {clientWidth, clientHeight, scrollTop} = scroller
    send("viewport", "viewport", [clientWidth, clientHeight, Math.max(0, Math.round(scrollTop))])
  }
  const sizes = new ResizeObserver(report)
  sizes.observe(scroller)
  scroller.addEventListener("scroll", report, {passive: true})
  model.on("rewinds", () => scroller.scrollTo(0, 0))
  model.on("remove", () => sizes.disconnect())
  return scroller
}
