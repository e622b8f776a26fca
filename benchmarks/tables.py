"""Markdown tables on standard output."""


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    line(*cells)
    line(*["---"] * len(cells))
