"""Seeded damage to files, for fuzzing their readers."""

import copy
import json
import re

ODD_NUMBERS = [-1, -2, 0, 1, 3, 99, 2**31, -(2**31), 2**70, 1e308, 0.5, float("nan")]


def with_odd_entry(document, chance):
    """Replace or remove one entry, somewhere in a JSON document."""
    parent = document = copy.deepcopy(document)
    while True:
        key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not parent[key] or not isinstance(parent[key], dict | list) or chance.random() < 0.05:
            break
        parent = parent[key]
    odd = chance.choice([*ODD_NUMBERS, None, "", "x", [], {}, [[1]], [1], ...])
    if odd is ...:
        del parent[key]
    else:
        parent[key] = str(odd) if isinstance(parent[key], str) and chance.random() < 0.8 else odd
    return json.dumps(document).encode()


def damage(content, chance):
    place, kind = chance.randrange(len(content)), chance.random()
    if kind < 0.1:
        return content[:place]
    if kind < 0.3 or content.startswith(b"{L"):
        return content[:place] + chance.randbytes(1) + content[place + 1 :]
    if content.startswith(b"{"):
        return with_odd_entry(json.loads(content), chance)
    number = chance.choice(list(re.finditer(rb"-?[\d.]+", content.split(b"parameters:")[0])))
    odd = str(chance.choice([*ODD_NUMBERS, "", "1 1"])).encode()
    return content[: number.start()] + odd + content[number.end() :]
