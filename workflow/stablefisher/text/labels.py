"""Users' names and labels, as HTML, LaTeX and matplotlib's mathtext.

A label is parsed, and written out again from its parts. Only the notation that labels need is
understood, so no command of a user's reaches a page or a table: anything else is shown as text.
"""

import html
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi "
    "psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SYMBOLS = {
    "\\" + name: unicodedata.lookup(
        f"GREEK {'CAPITAL' if name[0].isupper() else 'SMALL'} LETTER "
        + name.upper().replace("LAMBDA", "LAMDA")
    )
    for name in _GREEK.split()
} | {
    r"\ell": "ℓ",
    r"\odot": "⊙",
    r"\sum": "Σ",
    r"\langle": "⟨",
    r"\rangle": "⟩",
    r"\times": "×",
    r"\leq": "≤",
    r"\geq": "≥",
    r"\parallel": "∥",
    r"\perp": "⊥",
    r"\ln": "ln",
    r"\log": "log",
    r"\max": "max",
    r"\min": "min",
    r"\,": "\N{THIN SPACE}",
    "\\ ": " ",
}
_UPRIGHT = (r"\mathrm", r"\text", r"\textrm")
_ACCENTS = {r"\bar": "\u0304", r"\hat": "\u0302", r"\tilde": "\u0303"}
_WORDS = re.compile(r"[^\\_^{$]*[A-Za-z]{3}[^\\_^{$]*")  # a label that is not mathematics
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\S")
_PLAIN = re.compile(r"[A-Za-z0-9+\-*/=<>()\[\]|.,:']")
_POWER = re.compile(r"(?<![^\s(])(\d(?:\.\d+)?)e([+-]?\d{1,3})\b")
_LONGEST = 120
_ESCAPES = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {symbol: f"${command}$" for command, symbol in _SYMBOLS.items() if symbol.isalpha()}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "<": "$<$", ">": "$>$", "|": "$|$"}
    | {
        "±": r"$\pm$",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "³": "$^3$",
        "½": "1/2",
        "×": r"$\times$",
        "–": "--",
        "−": "$-$",
        "\n": " ",
    }
)

# The labels of parameters that were given none.
_CUSTOMARY = {
    "Om": r"\Omega_{\rm m}",
    "Ob": r"\Omega_{\rm b}",
    "Ok": r"\Omega_{\rm k}",
    "ns": r"n_{\rm s}",
    "As": r"A_{\rm s}",
    "s8": r"\sigma_8",
    "sigma8": r"\sigma_8",
    "S8": "S_8",
    "H0": "H_0",
    "w0": "w_0",
    "wa": "w_a",
    "Mnu": r"M_\nu",
    "log_m_min": r"\log M_{\rm min}",
    "sigma_log_m": r"\sigma_{\log M}",
    "log_m0": r"\log M_0",
    "log_m1": r"\log M_1",
    "alpha": r"\alpha",
    "h": "h",
    "w": "w",
}


class Label(NamedTuple):
    """One label in three languages, each safe to put in a document of that language as it is."""

    html: str
    latex: str
    mathtext: str


class _Math(NamedTuple):
    html: str
    tex: str


def text_label(text: str) -> Label:
    """Text that holds no mathematics, whatever it looks like."""
    latex = "".join(_ESCAPES.get(character, character) for character in text)
    return Label(html.escape(text), latex, text.replace("$", r"\$"))


def mixed_label(text: str) -> Label:
    """Text with mathematics between dollar signs; all text, if that isn't understood."""
    pieces = text.split("$")
    maths = [_parse(piece) for piece in pieces[1::2]]
    if len(pieces) % 2 == 0 or None in maths:
        return text_label(text)
    labels = [text_label(piece) for piece in pieces]
    labels[1::2] = [Label(math.html, f"${math.tex}$", f"${math.tex}$") for math in maths if math]
    return Label(*("".join(language) for language in zip(*labels, strict=True)))


def prose_label(text: str) -> Label:
    r"""A sentence, with numbers such as 2e-9 set as powers of ten.

    >>> prose_label("1e6 & 2.5e-09").latex
    '$10^{6}$ \\& $2.5\\times10^{-9}$'
    """

    def power(found: re.Match[str], form: str, times: str) -> str:
        factor = "" if found[1] == "1" else found[1] + times
        return form.format(factor, int(found[2]))

    plain = text_label(text)
    tex = partial(power, form="${}10^{{{}}}$", times=r"\times")
    page = partial(power, form="{}10<sup>{}</sup>", times="\u202f×\u202f")
    return Label(
        _POWER.sub(page, plain.html).replace("<sup>-", "<sup>−"),
        _POWER.sub(tex, plain.latex),
        _POWER.sub(tex, plain.mathtext),
    )


def parameter_tex(name: str, label: str | None) -> str | None:
    """A parameter's label as mathematics without dollar signs; None if it has no usable one."""
    math = _parse((label or _CUSTOMARY.get(name, "")).strip().strip("$"))
    return math.tex if math else None


def parameter_label(name: str, label: str | None) -> Label:
    r"""A parameter's label or, failing that, its name.

    A label is mathematics, plain words, or words with mathematics between dollar signs.

    >>> [parameter_label("x", label).latex for label in (r"M_\nu", r"$M_\nu$ in eV", "shot noise")]
    ['$M_{\\nu}$', '$M_{\\nu}$ in eV', 'shot noise']
    """
    if label and ("$" in label.strip().strip("$") or _WORDS.fullmatch(label)):
        return mixed_label(label)
    tex = parameter_tex(name, label)
    return mixed_label(f"${tex}$") if tex else text_label(name)


def cut_label(coordinate: str, end: str) -> Label:
    r"""The label of the `high` or the `low` end of a range of that coordinate.

    >>> cut_label("$k$ [h/Mpc]", "high").mathtext, cut_label("percentile", "low").mathtext
    ('$k_{\\max}$ [h/Mpc]', 'smallest percentile')
    >>> cut_label("coordinate", "high").mathtext
    'upper scale cut'
    """
    if coordinate == "coordinate":  # of summaries whose axes were not named
        return text_label("upper scale cut" if end == "high" else "lower scale cut")
    limit, word = (r"\\max", "largest") if end == "high" else (r"\\min", "smallest")
    symbol = r"^(?:\$(\w|\\[a-z]+)\$|([krs]))(?=$| ?[\[(/])"
    text, found = re.subn(symbol, rf"$\1\2_{{{limit}}}$", coordinate)
    return mixed_label(text if found else f"{word} {coordinate}")


def _parse(source: str) -> _Math | None:
    if not source.strip() or len(source) > _LONGEST:
        return None
    tokens = iter([*_TOKEN.findall(source), "}"])
    try:
        math = _group(tokens, upright=False)
    except (ValueError, StopIteration):
        return None
    return math if next(tokens, None) is None and math.tex else None


def _group(tokens: Iterator[str], upright: bool) -> _Math:
    """Everything up to the closing brace."""
    parts, scripts = [], ""
    while (token := next(tokens)) != "}":
        if token == r"\rm":
            rest = _group(tokens, upright=True)
            parts.append(_Math(rest.html, rf"\mathrm{{{rest.tex}}}"))
            break
        if token in ("_", "^"):
            if token in scripts:
                raise ValueError("a double subscript or superscript")
            scripts += token
            script, tag = _atom(next(tokens), tokens, upright), "sub" if token == "_" else "sup"
            parts.append(_Math(f"<{tag}>{script.html}</{tag}>", f"{token}{{{script.tex}}}"))
        else:
            scripts = ""
            atom = _atom(token, tokens, upright)
            parts.append(_Math(atom.html, f"{{{atom.tex}}}") if token == "{" else atom)
    # A command's name ends only where its letters do.
    tex = re.sub(r"\0(?![A-Za-z])", "", "".join(part.tex for part in parts)).replace("\0", " ")
    return _Math("".join(part.html for part in parts), tex)


def _atom(token: str, tokens: Iterator[str], upright: bool) -> _Math:
    if token == "{":
        group = _group(tokens, upright)
        if not group.tex:
            raise ValueError("an empty group")
        return group
    if token in _UPRIGHT:
        inner = _atom(next(tokens), tokens, upright=True)
        return _Math(inner.html, rf"\mathrm{{{inner.tex}}}")
    if token in _ACCENTS:
        inner = _atom(next(tokens), tokens, upright)
        accented = re.sub(r"(</i>)?$", _ACCENTS[token] + r"\1", inner.html, count=1)
        return _Math(accented, f"{{{token}{{{inner.tex}}}}}")
    if token in _SYMBOLS:
        return _Math(_SYMBOLS[token], token + "\0" * token[-1].isalpha())
    if not _PLAIN.fullmatch(token):
        raise ValueError(f"{token} is not understood")
    shown = "−" if token == "-" else html.escape(token)
    return _Math(f"<i>{shown}</i>" if token.isalpha() and not upright else shown, token)


@dataclass(frozen=True)
class Axis:
    """How to draw one axis. The label is text, with mathematics between dollar signs."""

    label: str
    log: bool = False
    small_scales: Literal["low", "high"] | None = None
    """The end of a coordinate at which the small scales lie: high for k, and low for r."""
