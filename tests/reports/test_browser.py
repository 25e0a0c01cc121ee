"""`report.html`, driven in headless browsers."""

import shlex
from dataclasses import replace

import pytest

from stridecheck.reports.record import OpTally, TargetRun

pytestmark = pytest.mark.slow
NARROW = {"viewport": {"width": 390, "height": 700}}


def shown(page):
    return [finding.get_attribute("data-op") for finding in page.locator(".finding:visible").all()]


def opened(page):
    return page.eval_on_selector_all(".finding[open]", "all => all.map(each => each.dataset.op)")


def go(page, steps):
    """Back or forward, and wait until the page has been drawn."""
    page.evaluate(
        f"new Promise(done => (addEventListener('hashchange', () => done()), history.go({steps})))"
    )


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
    assert (shown(page), page.is_visible("text=No finding matches")) == ([], True)
    page.click("text=Show them all")
    page.wait_for_selector("[data-op=clone]")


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
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_page_follows_the_colour_scheme(visit, sample, browser):
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot set a stock Firefox's colour scheme")
    pages = [visit(sample, color_scheme=scheme) for scheme in ("light", "dark")]
    red = "+getComputedStyle(document.body).backgroundColor.match(/\\d+/)"
    assert pages[0].evaluate(red) > 200 > 50 > pages[1].evaluate(red)


def test_findings_show_without_scripts(visit, sample):
    assert visit(sample, java_script_enabled=False).is_visible("[data-op=fill_] .actual svg")


def test_the_address_keeps_the_filters_and_the_open_finding(visit, sample):
    page = visit(sample)
    page.select_option("[name=kind]", "aliasing")
    page.click("[data-op=reshape] summary")
    page.reload()
    assert (shown(page), opened(page)) == (["clone", "reshape"], ["reshape"])
    page.click("[data-op=reshape] [data-copy=link]")
    other = visit(sample, "#" + clipboard(page).partition("#")[2])
    assert (shown(other), opened(other)) == (["clone", "reshape"], ["reshape"])
    other.click("nav a[href^='#coverage']")
    other.click("[data-copy=view]")
    assert clipboard(other).partition("#")[2].startswith("coverage?kind=aliasing&open=")


def test_back_undoes_the_last_step(visit, sample):
    page = visit(sample)
    steps = [
        lambda: page.click("td.known a"),
        lambda: page.select_option("[name=op]", ""),
        lambda: page.click("[data-op=clone] summary"),
        lambda: page.type("#search", "squeeze"),
    ]
    states = []
    for step in steps:
        states.append((shown(page), page.input_value("#search")))
        step()
        page.wait_for_timeout(200)
    assert (shown(page), len(states[0][0]), states[1][0]) == (["squeeze"], 6, ["expand"])
    for at, state in reversed([*enumerate(states)]):
        go(page, -1)
        assert (shown(page), page.input_value("#search")) == state
        assert ("clone" in opened(page)) == (at == 3)
    go(page, 1)
    assert shown(page) == ["expand"]


def test_one_box_finds_ids_errors_programs_and_ops(visit, sample, make_finding):
    error = replace(make_finding("cat", ops=("roll",)), actual="IndexError: Too Far")
    sample.targets[1].findings.append(error)
    sample.targets[1].ops["roll"] = OpTally(1)
    page, hidden = visit(sample), sample.targets[1].findings[3]
    assert page.get_by_text(hidden.id, exact=True).is_visible()  # for the browser's own find
    searches = {hidden.id: hidden.cause.op, "far indexerror": "cat", "v0.fill_(9)": "fill_"}
    for words, op in (searches | {"roll": "cat"}).items():
        page.fill("#search", words)
        assert op in shown(page)
        assert len(shown(page)) == 1 or op == "fill_"
    assert page.locator("#matrix .op:visible th").all_inner_texts() == ["roll"]
    page.fill("#search", "nowhere")
    assert page.locator(".empty:visible").count() == 3
    page.fill("#search", "")
    page.select_option("[name=op]", "roll")
    assert shown(page) == ["cat"]


def test_the_ops_table_fills_the_screen_and_says_what_limits_a_column(visit, sample, make_finding):
    ops = {"mul": OpTally(900), "t": OpTally(1), "view": OpTally(30_000), "flip": OpTally(2, 2)}
    run = TargetRun("meta", ops=ops, unobserved=("values",), unreduced=480)
    run.findings.append(make_finding("add", ops=("mul",)))
    page = visit(replace(sample, targets=[run]), viewport={"width": 1200, "height": 900})
    head = page.inner_text("#matrix thead")
    assert ("no values checked" in head, "480 failures not triaged" in head) == (True, True)
    cells = {op: page.locator(f"#matrix .op:has(th:text-is('{op}')) td") for op in ops}
    signs = [
        cell.evaluate("td => getComputedStyle(td, '::before').content") for cell in cells.values()
    ]
    assert "".join(signs).replace('"', "") == "✕◔✓○"
    assert (
        page.locator("#matrix .grid").bounding_box()["height"]
        > 25 * cells["t"].bounding_box()["height"]
    )


def test_the_headline_counts_what_fails(visit, sample):
    page = visit(replace(sample, targets=sample.targets[:2]))
    assert page.inner_text("h1") == "Failed: 2 findings on compiler."
    assert "eager conforms. 3 other findings did not fail the run. Checked " in page.inner_text(
        "header"
    )


def test_names_and_numbers_read_whole_on_a_phone(visit, sample, make_finding, broken_words):
    names = ("nn.functional.scaled_dot_product_attention", "split_with_sizes_copy")
    run = sample.targets[1]
    run.name, run.programs = "aot_eager_dynamic", 1_234_567
    run.ops |= dict.fromkeys(names, OpTally(1_234_567))
    run.findings += [make_finding(name) for name in names]
    page = visit(sample, **NARROW)
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
    page.wait_for_selector("[data-op=reshape] .body")
    assert broken_words(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.sampled(1)
def test_a_real_compiler_finding_can_be_acted_on(command, open_file, folder):
    folder(
        "registers.py",
        "import torch\ntorch.my_backend = lambda g, _: lambda *x: [y.clone() for y in g(*x)]",
    )
    folder(
        "mine.py",
        "import torch, stridecheck\ntarget = stridecheck.backend_target(torch.my_backend)",
    )
    search = ("--ops", "t", "--examples", 3, "--seed", 1, "--jobs", 1, "--out", "my report")
    assert command("run", "--target", "mine.py", "--import", "registers", *search).status == 1
    page = open_file("my report/report.html")
    assert "should share storage with" in page.inner_text(".finding[open] summary")
    assert "torch.compile(program, backend=" in page.inner_text(".program")
    marked = page.eval_on_selector_all(
        ".actual g:has(.wrong) .name", "all => all.map(t => t.textContent)"
    )
    assert [name[:6] for name in marked] == ["result"]
    page.click("[data-copy=command]")
    assert command(*shlex.split(clipboard(page))[1:]).status == 1
