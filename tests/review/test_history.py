from coverage_core import Project


def test_a_week_is_its_last_complete_run_of_the_main_branch(write, trial):
    write("skills.yaml", "skills: [{id: S1}]")
    good = write("good.jsonl", trial("test", skills="S1"))
    damaged = write("bad.jsonl", good.read_text() + "{oops\n")
    for name, day, branch in [
        ("a", 2, "main"),
        ("b", 4, "main"),
        ("pr", 5, "fix"),
        ("c", 9, "main"),
    ]:
        if name == "c":
            write("skills.yaml", "skills: [{id: S1}, {id: S2}]")
        Project().ingest(good, run=name, at=f"2026-03-{day:02}", labels={"branch": branch})
    project = Project()
    project.ingest(damaged, run="partial", at="2026-03-10", skip_bad=True)

    def names(points):
        return [point.run.name for point in points]

    assert project.run().name == "c"
    assert names(project.trend()) == ["a", "b", "c"]
    assert names(project.trend({"branch": "fix"})) == ["pr"]
    assert [(p.run.name, p.map_edited) for p in project.trend(weekly=True)] == [
        ("b", False),
        ("c", True),
    ]


def test_a_cached_summary_follows_a_run_that_grows(write, trial):
    write("skills.yaml", "skills: [{id: S1}, {id: S2}]")
    for tag, basic in (("S1", 50), ("S2", 100)):
        Project().ingest(write("run.jsonl", trial(f"test_{tag}", skills=tag)), run="r")
        assert [point.summary.coverage.basic for point in Project().trend()] == [basic]


def test_check_shows_where_the_map_has_drifted(skillcov, write, trial):
    write(
        "skills.yaml",
        """\
        skills:
          - {id: S1, tools: [search, serch_hotels], tests: ["*gone*"], scenarios: [usual]}
          - {id: S2, tools: [search, {name: book, min_calls: 2}]}
          - {id: S3, tools: [{name: book, args: {n: {matches: "1|@"}}}, book]}
        """,
    )
    rows = trial("test", skills="S11", calls=["search", "search_hotels", ("book", {"n": 1})])
    skillcov("ingest", write("run.jsonl", rows))
    finished = skillcov("check")
    assert finished.code == 0
    assert [line.removeprefix("  - ") for line in finished.out.splitlines()[1:]] == [
        'S3: book(n={"matches":"1|@"}) cannot match an e-mail address, which is masked first. '
        "Match the whole address, or “<email”.",
        "The rule search is shared by S1, S2, so it only ever confirms a tag.",
        "The rules book(×2) of S2 and book of S3 overlap: one call can show both.",
        "Tools that no skill maps: search_hotels.",
        "S1: the rule serch_hotels never matched. Did you mean “search_hotels”?",
        "S1: the test glob *gone* never matched.",
        "S2: the rule book(×2) never matched.",
        "The tag “S11” names nothing in the map. Did you mean “S1”?",
        "Skills without scenarios: S2, S3.",
    ]


def test_an_edit_that_touches_no_state_reads_no_trials(write, trial, monkeypatch):
    write("skills.yaml", "skills: [{id: S1}, {id: S2}]")
    Project().ingest(write("run.jsonl", trial("test_1", skills="S1")))
    write("skills.yaml", "skills: [{id: S1, priority: P0, owner: Ann}, {id: S2, priority: P2}]")
    for reader in ("load_facts", "load_facts_bearing_on"):
        monkeypatch.delattr(f"coverage_core.api.reports.{reader}")
    assert [p.summary.coverage.weighted for p in Project().trend(as_measured=False)] == [75]


def test_a_skill_added_later_is_not_verified_by_a_score_on_an_unknown_scale(write):
    write("skills.yaml", "skills: [{id: S1}]")
    Project().ingest(write("run.csv", "test_id,score,skills\ntest_1,5,S1\ntest_2,1,S2\n"))
    write("skills.yaml", "skills: [{id: S1}, {id: S2}]")
    [point] = Project().trend(as_measured=False)
    assert point.summary.states == {"S1": "failing", "S2": "failing"}
