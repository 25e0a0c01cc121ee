from stridecheck.conformance.calls.recording.patches import Patches
from stridecheck.conformance.calls.recording.scope import Scope


def test_strings_whose_names_are_spelt_alike_stay_apart():
    options, patches = {"a-b": "", "A_B": ""}, Patches(Scope(["pkg"], ()))
    patches.watch([("pkg:OPTIONS", options)])
    options.update({"a-b": "one", "A_B": "two"})
    made = patches.made()
    assert {key: made.strings[name] for _, key, _, name in made.patches} == options
