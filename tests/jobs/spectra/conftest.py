import pytest


@pytest.fixture
def spectra(phytocast, tmp_path, monkeypatch):
    """Run a spectra command, given as one line, in an empty folder.

    `fit` draws its figures only if asked, since they take most of a small table's time.
    """
    monkeypatch.chdir(tmp_path)

    def command(line, draw=False, **tables):
        for name, rows in tables.items():
            rows.to_csv(f"{name}.csv", index=False)
        quick = ["--folds", 2, "--jobs", 1] * (line.startswith("fit") and "--folds" not in line)
        with monkeypatch.context() as patch:
            for name in () if draw else ("plot_classes", "skill_chart", "save_figure"):
                patch.setattr(f"jobs.spectra.fit.{name}", lambda *_, **__: None)
            return phytocast("spectra", *line.split(), *quick)

    return command
