import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from stablefisher.text.labels import mixed_label, parameter_label, text_label


@pytest.mark.parametrize(
    ("name", "label", "html", "latex"),
    [
        ("Om", None, "Ω<sub>m</sub>", r"$\Omega_{\mathrm{m}}$"),
        ("x", r"$f_\mathrm{NL}^2$", "<i>f</i><sub>NL</sub><sup>2</sup>", r"$f_{\mathrm{NL}}^{2}$"),
        ("x", r"\sum m_\nu", "Σ<i>m</i><sub>ν</sub>", r"$\sum m_{\nu}$"),
        ("log_Mmin", None, "log_Mmin", r"log\_Mmin"),
        ("<b>&", r"\input{/etc/hostname}", "&lt;b&gt;&amp;", r"$<$b$>$\&"),
        ("a", "x_1_2", "a", "a"),
        ("a", "{x", "a", "a"),
        ("a", "x}{", "a", "a"),
    ],
)
def test_a_label_is_set_as_mathematics_or_gives_way_to_the_name(name, label, html, latex):
    assert parameter_label(name, label)[:2] == (html, latex)


def test_text_around_mathematics_stays_text():
    assert mixed_label(r"<i> $\xi(r)$ 5%").html == "&lt;i&gt; ξ(<i>r</i>) 5%"
    assert mixed_label("costs $5").mathtext == r"costs \$5"
    assert text_label(r"\x{}$").latex == r"\textbackslash{}x\{\}\$"


PIECES = [*"ab1_^{}$'<&#% ", "\\", r"\rm", r"\mathrm", r"\nu", r"\log", r"\,", r"\frac", r"\sum"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_no_label_breaks_a_figure_or_a_page(text):
    figure = Figure()
    for label in (parameter_label(text, text), mixed_label(text)):
        figure.text(0, 0, f"σ({label.mathtext}) / $10^3$")
        assert "<" not in re.sub("</?(i|sub|sup)>", "", label.html)
        assert r"\frac" not in label.latex
    figure.draw_without_rendering()
