"""What a reader of `report.html` looks up, and what they are told."""

from dataclasses import replace

import pytest

from stridecheck.reports.record import OpTally, TargetRun

pytestmark = pytest.mark.slow
VARIED = {"contiguous": 9, "permuted": 9}


def cells(page, op):
    return page.locator(f"#matrix .op:has(th:text-is('{op}')) td")


def said(page, op):
    return [" ".join(text.split()) for text in cells(page, op).all_inner_texts()]


def test_a_declined_step_is_counted_and_not_taken_for_the_op(visit, sample):
    ops = {"neg": OpTally(unsupported=1), "abs": OpTally(40, unsupported=2, layouts=VARIED)}
    page = visit(replace(sample, targets=[TargetRun("aot_eager", ops=ops)]))
    assert said(page, "neg") + said(page, "abs") == [
        *("0 compared, 1 declined", "40 compared, 2 declined")
    ]
    assert "unsupported" not in page.inner_text("#matrix")


def test_a_cell_and_the_coverage_give_one_count(visit, sample):
    ops = {"neg": OpTally(40, raised=7, unread=2, layouts=VARIED)}
    page = visit(replace(sample, targets=[TargetRun("meta", ops=ops)]))
    assert said(page, "neg") == ["31 compared"]
    assert page.locator("#coverage .op td").all_inner_texts()[:3] == ["31", "7", "2"]


def test_a_cell_has_only_the_findings_that_blame_its_op(visit, sample, make_finding):
    ops = {"add": OpTally(30), "masked_select": OpTally(unsupported=44)}
    run = TargetRun("meta", ops=ops, findings=[make_finding("add", ops=("masked_select",))])
    page = visit(replace(sample, targets=[run]))
    assert said(page, "masked_select") == ["0 compared, 44 declined"]
    assert said(page, "add") == ["1 finding 30 compared"]
    assert all("compared" in text for text in page.locator("#matrix .op td").all_inner_texts())


def test_eager_and_its_op_samples_are_one_pytorch(visit, sample, make_finding):
    programs = TargetRun("eager", ops={"gather": OpTally(900, layouts=VARIED)})
    samples = TargetRun("torch", ops={"gather": OpTally(50)}, calls=3)
    samples.findings.append(make_finding("gather"))
    page = visit(replace(sample, targets=[programs, sample.targets[1], samples]))
    assert said(page, "gather")[0] == "1 finding 950 compared"
    assert cells(page, "gather").count() == 2
    assert "eager (op samples)" in page.inner_text("h1")
    assert "eager (programs) conforms" in page.inner_text("header")
    cells(page, "gather").first.locator("a").click()
    page.wait_for_selector("[data-op=gather] .body")


def test_two_versions_of_pytorch_stay_apart_in_the_filter(visit, sample, make_finding):
    runs = [
        TargetRun(name, environment={"torch": version}, findings=[make_finding("gather")])
        for version in ("2.13.0", "2.14.1")
        for name in ("eager", "torch")
    ]
    offered = visit(replace(sample, targets=runs)).locator("option").all_inner_texts()
    assert [text for text in offered if "eager" in text] == [
        *("eager (torch 2.13.0)", "eager (torch 2.14.1)")
    ]


def test_a_functions_tick_agrees_with_the_legend(visit, sample):
    ops = {"scale": OpTally(18, layouts=VARIED), "shift": OpTally(4, layouts=VARIED)}
    page = visit(replace(sample, targets=[TargetRun("mine.py", ops=ops, calls=2)]))
    assert "5 or more layouts compared" in page.inner_text(".legend")
    states = [cells(page, op).get_attribute("class") for op in ops]
    assert states == ["state conforms", "state thin"]


@pytest.mark.parametrize("section", ["matrix", "coverage"])
def test_an_op_is_found_as_people_spell_it_and_where_they_are(visit, sample, section):
    sample.targets[1].ops |= dict.fromkeys(("gather", "nn.functional.gelu"), OpTally(30))
    page = visit(sample)
    page.evaluate(f"document.getElementById('{section}').scrollIntoView()")
    spellings = dict.fromkeys(
        ("torch.gather", "aten.gather", "aten::gather", "x.gather("), "gather"
    )
    spellings |= {"torch.ops.aten.gather.default": "gather", "F.gelu": "nn.functional.gelu"}
    for words, op in spellings.items():
        page.fill("#search", words)
        rows = page.locator(f"#{section} .op:visible th")
        assert (rows.all_inner_texts(), f"#{section}?" in page.url) == ([op], True)
        assert 0 < rows.bounding_box()["y"] < page.viewport_size["height"]


def test_a_second_press_copies_the_same_thing(visit, sample):
    page = visit(sample)
    buttons = page.locator(".finding[open] button")
    buttons.nth(1).scroll_into_view_if_needed()
    places = [button.bounding_box() for button in buttons.all()]
    box = places[1]
    for _ in range(2):
        page.mouse.click(box["x"] + box["width"] - 3, box["y"] + 5)
        page.wait_for_selector("[data-copy=script]:text('Copied')")
    lefts = [button.bounding_box()["x"] for button in buttons.all()]
    assert lefts == pytest.approx([place["x"] for place in places], abs=0.1)
    assert page.evaluate("navigator.clipboard.readText()") == sample.targets[1].findings[0].script


def test_enter_on_a_section_moves_the_focus_there(visit, sample):
    page = visit(sample)
    page.click("[data-op=t] summary")
    for section in ("matrix", "coverage", "findings"):
        page.focus(f"nav a[href^='#{section}']")
        page.keyboard.press("Enter")
        page.wait_for_selector(f"#{section}:focus-within")


def test_findings_that_were_excused_are_not_called_a_failure(command, open_file, planted):
    search = ("--ops", "transpose", "--examples", 3, "--seed", 1, "--fail-on", "never")
    assert command("run", "--target", planted("y = y.clone()"), *search).status == 0
    heading = open_file("stridecheck-report/report.html").inner_text("h1")
    assert heading.startswith("Not failed, because of --fail-on never: ")


@pytest.mark.parametrize("link", ["#compiler--value-0", "#findings?open=compiler--value-0"])
def test_a_link_to_a_finding_that_is_gone_says_so(visit, sample, link):
    page = visit(sample, link)
    assert "compiler--value-0, which is not in this report" in page.inner_text("#gone")
    assert page.locator(".finding[open]").count() == 0
    assert not visit(sample).is_visible("#gone")


def test_a_functions_picture_is_labelled_as_its_argument(command, open_file, folder):
    folder(
        "mine.py",
        """
        import torch
        def double(x): return x.as_strided(x.shape, (3, 1)) * 2
        def calls(): yield double, (torch.randn(2, 3),)
        """,
    )
    assert command("check", "mine.py").status == 1
    labels = open_file("stridecheck-report/report.html").locator(".finding[open] h4")
    assert labels.all_inner_texts() == [
        f"The {side} call's argument x, as it lies in memory" for side in ("packed", "failing")
    ]
