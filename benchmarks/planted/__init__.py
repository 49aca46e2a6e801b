"""Ground truth for the classifier: real projects, one planted fault, the real tools' output. See README.md.

To add a recipe, put a module with a `PROJECTS` list into `recipes/`. It is found without being registered.

    def prepare(checkout: Checkout) -> None:
        # Runs once. What it leaves in the checkout, such as a build, is kept.
        debian.upstream_source(checkout, "fmtlib=9.1.0+ds1-2")
        checkout.must_run("cmake -B build -G Ninja && ninja -C build")

    def cases(checkout: Checkout, rng: random.Random) -> Iterator[Case]:
        path = "src/os.cc"
        for statement, message in (("flush_all();", "was not declared"), ('int n = "1";', "invalid conversion")):
            fault = Fault(
                kind="compile error",
                edits={path: with_line(checkout.read(path), 70, statement)},
                lines=matching(rf"error: .*{message}"),
                path=path,
            )
            # Cases with the same `place` are each other's `other`.
            yield Case(tool="ninja gcc", command="ninja -C build", fault=fault, place=f"{path}:70")

    PROJECTS = [Project("fmt", prepare, cases)]

Every run is kept in OUT/PROJECT/raw under a hash of its command and edits. So `generate --project NAME` runs only the
cases that are new, and labels and dresses all of them again. For that, `cases` must depend on `rng` alone.
"""
