// A query survives a login, but proxies and cookies limit its length. The part after # has no
// such limit, so it takes the kept scenarios, and the current one when that is long.
const LONGEST_QUERY = 1800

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
  home.set("s", current)
  if (kept) fragment.set("kept", kept)
  address.hash = fragment.toString()
  history.replaceState(history.state, "", address)
}

export function render({model}) {
  model.on("msg:custom", write)
  model.send_msg(read())
  // A pasted link that differs only after the # would otherwise not be opened.
  const reload = () => location.reload()
  addEventListener("hashchange", reload)
  model.on("remove", () => removeEventListener("hashchange", reload))
}
