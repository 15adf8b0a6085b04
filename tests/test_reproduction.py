import re
from dataclasses import replace

from radiomorph.data.sources import list_sources
from radiomorph.reproduction import experiments
from radiomorph.reproduction.report import reproduce
from radiomorph.training.run import TrainingOptions
from support import small_recipe


def test_the_report_holds_every_table_and_figure(tmp_path, real_data, caffe, monkeypatch):
    small = small_recipe(tmp_path)
    monkeypatch.setitem(
        experiments.SCHEDULES, "short", experiments.Schedule(small, replace(small, epochs=1))
    )
    sources = list_sources(real_data / "galaxy_data.zip")
    raw = list_sources(real_data / "first-raw/labels.csv")[::8]
    page = reproduce(sources, raw, "short", TrainingOptions(tmp_path)).read_text()
    assert re.findall(r"<h2>Table (\d+)", page) == ["2", "3", "4", "5"]
    assert sorted(map(int, re.findall(r"<h2>Figure (\d+)", page))) == [4, 5, 6, 8, 9, 10]
    assert page.count('src="data:image/png') == page.count("src=") >= 5
    for words in ("35,881,666", "121 of 135", "Shortened schedule", "InfoGain", "5σ", "subtracted"):
        assert words in page
    assert page.split("Table 5")[1].count("<tr>") == 1 + 135
