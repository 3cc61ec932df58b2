"""A command that bisect runs gets the recipe too."""


def test_verify_judges_each_candidate_with_the_same_recipe(toy):
    toy.add_kbuild()
    # An import does not measure frames, so only verify finds this.
    guilty = toy.commit_upstream(
        "Take a large buffer",
        "src/pack.c",
        "    return 2 * size;",
        "    volatile char pad[4096];\n\n    pad[size & 7] = 0;\n    return 2 * size + pad[0];",
    )
    toy.commit_upstream("Shorten runs", "src/toy.h", "RUN 255", "RUN 200")
    verify = ["freeze", "verify", "--config", "builtin"]
    outcome = toy.run("bisect", "--good", "v1.1.0", "--bad", "main", "--", *verify, expect=0)
    assert f"{guilty} is the first bad commit" in outcome.out
    assert "the stack frame of TOY_bound()" in outcome.err
