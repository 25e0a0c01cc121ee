"""The page of `explain --html`, in headless browsers."""

import pytest

from stridecheck.reference_impl.explain import explain
from stridecheck.reports.explanation import write_explanation

pytestmark = pytest.mark.slow


@pytest.fixture
def explained(open_file, tmp_path):
    def open_page(source):
        write_explanation(explain(source), tmp_path / "page.html")
        return open_file(tmp_path / "page.html", viewport={"width": 390, "height": 700})

    return open_page


def test_the_causes_and_fixes_are_on_a_phones_first_screen(explained, broken_words):
    page = explained("torch.arange(24).view(4, 6)[:, :4].t().view(16)")
    for words in ("The cause is line 1: .t()", "Also in the way is line 1: [:, :4]", "No view of"):
        assert page.get_by_text(words).bounding_box()["y"] < 600
    fixes, costs = page.locator("dt"), page.locator("dd")
    assert fixes.first.inner_text().strip() == "torch.arange(24).view(4, 6)[:, :4].t().reshape(16)"
    assert min(box.bounding_box()["width"] for box in (fixes.first, costs.first)) > 300
    assert broken_words(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize(
    "last", ["z = x[3:]", "z = x[3:]; w = z[1:]", "z = x.view(2, 3).t().view(6)"]
)
def test_a_picture_has_the_storage_as_it_is_now(explained, last):
    page = explained(f"x = torch.arange(6); y = x[:2]; y.fill_(9); {last}")
    cells = page.locator("svg").last.locator(".storage text:not(.name)").all_text_contents()
    assert " ".join(cells) == "9 9 2 3 4 5"
