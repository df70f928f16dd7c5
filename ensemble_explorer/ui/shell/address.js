// A query survives a login, but proxies and cookies limit its length. The part after # has no
// such limit, so it takes the kept scenarios, and the current one when that is long.
const LONGEST_QUERY = 1800
// Browsers refuse a page that rewrites its address as fast as a held key repeats.
const WRITES_IN_A_ROW = 15
const PAUSE_MS = 2000

function read() {
  const query = new URLSearchParams(location.search)
  const fragment = new URLSearchParams(location.hash.slice(1))
  return {current: fragment.get("s") ?? query.get("s") ?? "", kept: fragment.get("kept") ?? ""}
}

function write({current, kept}) {
  const address = new URL(location.href)
  const fragment = new URLSearchParams()
  address.searchParams.delete("s")
  const home = current.length > LONGEST_QUERY ? fragment : address.searchParams
  if (current) home.set("s", current)
  if (kept) fragment.set("kept", kept)
  address.hash = fragment.toString()
  history.replaceState(history.state, "", address)
}

export function render({model}) {
  let waiting = null
  let allowance = WRITES_IN_A_ROW
  function flush() {
    if (!waiting || !allowance) return
    write({...read(), ...waiting})
    waiting = null
    allowance -= 1
    setTimeout(() => {
      allowance += 1
      flush()
    }, PAUSE_MS)
  }
  model.on("msg:custom", (parts) => {
    waiting = {...waiting, ...parts}
    flush()
  })
  model.send_msg(read())
  // A pasted link that differs only after the # would otherwise not be opened.
  const reload = () => location.reload()
  addEventListener("hashchange", reload)
  model.on("remove", () => removeEventListener("hashchange", reload))
}
