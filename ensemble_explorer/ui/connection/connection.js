// A websocket that closes says so. One whose network has gone only falls silent, so it is asked.
const PULSE_MS = 2000
const SILENT_MS = 3000
const GIVE_UP_MS = 20_000
const RETRY_MS = 1000

const WORDS = {
  silent: "The connection to the server is lost, or the server is busy. Waiting for it…",
  closed: "The connection to the server is lost. The page comes back by itself, with your settings.",
  ended: "You are logged out.",
}

const STYLE = `
  p { position: fixed; z-index: 1000; top: 12px; right: 12px; left: 12px; box-sizing: border-box;
      width: fit-content; max-width: calc(100% - 24px); margin: 0 auto; padding: 12px 18px;
      border: 1px solid #e0b252; border-radius: 10px; background: #fdf2d9; color: #5c3900;
      box-shadow: 0 8px 28px #17203340; font: 500 14px/1.4 system-ui, sans-serif;
      pointer-events: none; }
  div.closed { position: fixed; z-index: 999; inset: 0; background: #8a93a380; }
  p.ended { top: 18vh; pointer-events: auto; }
  button { margin-left: 14px; padding: 8px 12px; border: 0; border-radius: 7px;
           background: #2360c8; color: #fff; font: inherit; cursor: pointer; }`

const element = (tag, properties) => Object.assign(document.createElement(tag), properties)
const pause = (time) => new Promise((resolve) => setTimeout(resolve, time))

// Bokeh's metadata needs the same login as the page, and makes no session.
async function askServer() {
  const address = `${location.pathname.replace(/\/$/, "")}/metadata`
  const options = {redirect: "manual", cache: "no-store", signal: AbortSignal.timeout(SILENT_MS)}
  const answer = await fetch(address, options).catch(() => null)
  if (answer?.type === "opaqueredirect" || [401, 403].includes(answer?.status)) return "ended"
  return answer?.ok ? "there" : "gone"
}

export function render({model}) {
  const banner = element("div").attachShadow({mode: "open"})
  const removed = new AbortController()
  let state = "well"
  let askedAt = null
  let silence

  function enter(next) {
    if (removed.signal.aborted || state === next) return
    if (state === "well") recover()
    state = next
    if (state === "well") return banner.host.remove()
    const urgency = state === "silent" ? {ariaLive: "polite"} : {role: "alert"}
    const words = element("p", {...urgency, className: state, textContent: WORDS[state]})
    const veil = element("div", {className: state})
    banner.replaceChildren(element("style", {textContent: STYLE}), veil, words)
    for (const part of state === "silent" ? [] : [...document.body.children]) {
      if (part === banner.host) continue
      part.inert = true
      // The next person at this screen must not read the model's rows.
      if (state === "ended") part.remove()
    }
    // Not by itself: an OAuth provider that still knows the visitor would undo the logout.
    const again = {textContent: "Log in again", onclick: () => location.reload()}
    if (state === "ended") words.append(element("button", again))
    document.body.append(banner.host)
  }

  async function recover() {
    let before = "gone"
    do {
      const now = await askServer()
      if (now === "ended") return enter("ended")
      // Two answers in a row: one may come from a server that is stopping, or was only busy.
      const isBack = now === "there" && before === "there"
      const isDead = state === "closed" || (askedAt && performance.now() - askedAt > GIVE_UP_MS)
      if (isBack && isDead) return location.reload()
      before = now
      await pause(RETRY_MS)
    } while (state !== "well")
  }

  function pulse() {
    if (askedAt || document.hidden || state !== "well") return
    askedAt = performance.now()
    silence = setTimeout(() => state === "well" && enter("silent"), SILENT_MS)
    model.send_msg("there?")
  }

  model.on("msg:custom", () => {
    askedAt = null
    clearTimeout(silence)
    if (state === "silent") enter("well")
  })
  model.document.on_event("connection_lost", () => state !== "ended" && enter("closed"))
  const timer = setInterval(pulse, PULSE_MS)
  const {signal} = removed
  addEventListener("offline", pulse, {signal})
  // Back can bring a page out of the browser's memory, without its websocket.
  addEventListener("pageshow", ({persisted}) => persisted && location.reload(), {signal})
  model.on("remove", () => {
    enter("well")
    clearInterval(timer)
    removed.abort()
  })
}
