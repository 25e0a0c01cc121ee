"""The page, driven in headless Chromium."""

import shutil

import pytest

from reports import output

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report's page. Any console message, or request for another file, fails the test."""
    address, complaints, requests = (tmp_path / "report.html").as_uri(), [], set()

    def open_page(report, fragment="", **options):
        output.write(report, tmp_path)
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options)
        page.set_default_timeout(10_000)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        page.goto(address + fragment)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert (complaints, requests) == ([], {address})


def shown(page):
    return [finding.get_attribute("data-op") for finding in page.locator(".finding:visible").all()]


def clipboard(page):
    page.wait_for_selector("button:focus:text('Copied')")
    return page.evaluate("navigator.clipboard.readText()")


def test_filters_combine_and_survive_a_reload(visit, sample):
    page = visit(sample)
    assert shown(page) == ["fill_", "t", "expand", "clone", "squeeze", "reshape"]
    page.select_option("[name=kind]", "aliasing")
    assert shown(page) == ["clone", "reshape"]
    page.select_option("[name=target]", label="demo (deliberately wrong)")
    page.reload()
    assert (shown(page), page.inner_text("#shown")) == (["reshape"], "1 of 6")
    page.select_option("[name=op]", "t")
    assert shown(page) == []


def test_a_matrix_cell_leads_to_its_findings(visit, sample):
    page = visit(sample)
    page.click("td.known a")
    page.wait_for_selector("[data-op=expand] .body")
    assert shown(page) == ["expand"]


def test_a_link_opens_its_finding_even_if_filtered_out(visit, sample):
    page = visit(sample, "#findings?op=t")
    link = "#" + page.get_attribute("[data-op=reshape]", "id")
    page.goto(page.url.partition("#")[0] + link)
    assert page.wait_for_selector(f"{link} .permalink").get_attribute("href") == link
    assert visit(sample, link).is_visible(f"{link} .actual svg")


def test_every_link_leads_somewhere(visit, sample, tmp_path):
    page = visit(sample)
    links = page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))")
    assert len(links) > 10
    for link in links:
        assert (
            page.query_selector(link.split("?")[0])
            if link[0] == "#"
            else (tmp_path / link).exists()
        )


def test_the_keyboard_opens_a_finding_and_copies_from_it(visit, sample):
    page = visit(sample)

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.query_selector(f"{selector}:focus"):
                return page.keyboard.press("Enter")
        return pytest.fail(f"Tab never reaches {selector}")

    finding = sample.targets[1].findings[1]
    tab_to("[data-op=t] summary")
    page.wait_for_selector("[data-op=t] .body")
    tab_to("[data-op=t] [data-copy=script]")
    assert clipboard(page) == finding.script
    tab_to("[data-op=t] [data-copy=report]")
    assert finding.script in clipboard(page)
    assert "torch: 2.13.0" in clipboard(page)


def test_copying_works_without_the_clipboard_interface(visit, sample):
    page = visit(sample)
    page.evaluate("navigator.clipboard.writeText = undefined")
    page.click("[data-copy=script]")
    assert clipboard(page) == sample.targets[1].findings[0].script


def test_hostile_text_does_nothing(visit, hostile):
    page = visit(hostile)
    page.click("td.diverges a")
    page.click("[data-copy=report]")
    assert "<script>window.hacked=1</script>" in clipboard(page)
    assert "<script>window.hacked=1</script>" in page.inner_text(".actual pre")
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


def test_a_narrow_screen_does_not_scroll_sideways(visit, sample):
    page = visit(sample, viewport={"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_page_follows_the_colour_scheme(visit, sample):
    pages = [visit(sample, color_scheme=scheme) for scheme in ("light", "dark")]
    red = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)"
    assert pages[0].evaluate(red) > 200 > 50 > pages[1].evaluate(red)


def test_findings_show_without_scripts(visit, sample):
    assert visit(sample, java_script_enabled=False).is_visible("[data-op=fill_] .actual svg")
