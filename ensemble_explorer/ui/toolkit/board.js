// A scrolling area in which the plot covers only the part that Python has drawn.

export function render({model, view}) {
  const [scroller, canvas, overlay] = ["root scroller", "canvas", "overlay"].map((className) =>
    Object.assign(document.createElement("div"), {className}),
  )
  canvas.setAttribute("aria-hidden", "true")
  canvas.inert = true
  canvas.append(model.get_child("plot"))
  scroller.append(overlay, canvas)

  const painted = () => {
    const {width, height} = canvas.style
    canvas.style.cssText = overlay.querySelector(".window")?.style.cssText ?? ""
    // Bokeh lays out only what its own containers resize.
    if (width !== canvas.style.width || height !== canvas.style.height) view.invalidate_layout()
  }
  const send = mount(model, overlay, {painted})
  const report = () => {
    const {clientWidth, clientHeight, scrollTop} = scroller
    send("viewport", "viewport", [clientWidth, clientHeight, Math.max(0, Math.round(scrollTop))])
  }
  const sizes = new ResizeObserver(report)
  sizes.observe(scroller)
  scroller.addEventListener("scroll", report, {passive: true})
  // Only what is in view is drawn. Showing a little beyond the focused sheet draws the next one,
  // and Tab waits for that instead of leaving the board.
  overlay.addEventListener("focusin", ({target}) => {
    const before = scroller.scrollTop
    const byKey = target.matches(":focus-visible:not(:active)")
    if (byKey) target.closest(".sheet")?.scrollIntoView({block: "nearest"})
    if (scroller.scrollTop !== before) report()
  })
  overlay.addEventListener("keydown", (event) => {
    if (event.key !== "Tab" || overlay.dataset.busy !== "true") return
    const stops = [...overlay.querySelectorAll(":is(button, input, select):enabled, [tabindex='0']")]
    const {scrollTop, scrollHeight, clientHeight} = scroller
    const beyond = event.shiftKey ? scrollTop : scrollHeight - clientHeight - scrollTop
    if (event.target === stops.at(event.shiftKey ? 0 : -1) && beyond > 1) event.preventDefault()
  })
  model.on("rewinds", () => scroller.scrollTo(0, 0))
  model.on("remove", () => sizes.disconnect())
  return scroller
}
