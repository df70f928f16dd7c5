import numpy as np
import pandas as pd
import pytest


def runs(seed, rows=24):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "plant": np.sort(rng.choice(["east", "north", "south", "west"], rows)),
            "year": rng.integers(2019, 2025, rows),
            "hours": rng.integers(5, 60, rows),
            "tonnes": rng.uniform(1, 90, rows).round(1),
            "margin": rng.normal(2, 30, rows).round(2),
        }
    )


def total(rows, label, how="sum"):
    sums = rows[["hours", "tonnes", "margin"]].agg(how).round(2)
    return pd.DataFrame([{"plant": label, **sums}])


def by_plant(rows, arrange):
    return [part for name, group in rows.groupby("plant") for part in arrange(name, group)]


LAYOUTS = {
    "last": lambda t: [t, total(t, "Yhteensä")],
    "first": lambda t: [total(t, "总计"), t],
    "in the middle": lambda t: [t[:9], total(t, "all"), t[9:]],
    "without a label": lambda t: [t, total(t, "")],
    "named like the data": lambda t: [t, total(t, "west")],
    "named among the years": lambda t: [t, total(t, "").assign(year="Razem")],
    "of one column": lambda t: [t, total(t, "Σ")[["plant", "tonnes"]]],
    "rounded": lambda t: [t, total(t, "Toplam").round()],
    "with a mean in it": lambda t: [t, total(t, "alle").assign(hours=t.hours.mean().round(1))],
    "means": lambda t: [t, total(t, "Mittel", "mean")],
    "sum and mean": lambda t: [t, total(t, "Summa"), total(t, "Medel", "mean")],
    "mean and sum": lambda t: [t, total(t, "Medel", "mean"), total(t, "Summa")],
    "out of date": lambda t: [t, total(t[2:], "Total")],
    "below groups": lambda t: by_plant(t, lambda n, g: [g, total(g, f"{n} 小計")]),
    "above groups": lambda t: by_plant(t, lambda n, g: [total(g, n), g]),
    "groups, then all": lambda t: [*by_plant(t, lambda n, g: [g, total(g, "")]), total(t, "∑")],
    "all, then groups": lambda t: [total(t, "∑"), *by_plant(t, lambda n, g: [g, total(g, "")])],
    "three levels": lambda t: [
        *(
            part
            for half in (t[t.plant < "p"], t[t.plant > "p"])
            for part in [*by_plant(half, lambda n, g: [g, total(g, n + "!")]), total(half, "half")]
        ),
        total(t, "whole"),
    ],
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_rows_that_sum_up_others_are_left_out(read, layout, seed):
    rows = runs(seed)
    table = read(pd.concat(LAYOUTS[layout](rows))[rows.columns].to_csv(index=False))
    pd.testing.assert_frame_equal(table, rows, check_dtype=False)
    assert "sum up others" in " ".join(table.attrs["notes"])


def test_a_total_can_be_kept_and_is_found_far_down(read):
    rows = runs(0, 20_000)
    text = pd.concat(LAYOUTS["groups, then all"](rows)).to_csv(index=False)
    assert (len(read(text)), len(read(text, keep_totals=True))) == (20_000, 20_005)


def test_a_tiny_table_may_have_a_total(read):
    assert len(read("shop,a,b\nx,12,150\ny,7,230\nz,31,95\n계,50,475\n")) == 3


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,10\n2,20\n3,30\n",
        "n,f\n" + "".join(f"{n},{f}\n" for n, f in enumerate([1, 1, 2, 3, 5, 8, 13, 21], 1)),
        "a,b\n" + "".join(f"{n}.5,{n * n}\n" * 2 for n in range(11, 30)),
        "dose,y\n" + "".join(f"{0.94 * 2 ** (n // 3)},{9 - n / 3:.2f}\n" for n in range(18)),
        "firm,sales\nShell,380\nBP,240\nEni,130\nRepsol,75\nTotal,260\n",
        "a,b,y\n1,10,5.2\n3,10,7.9\n1,30,4.4\n3,30,9.1\n2,20,6.1\n",
    ],
)
def test_data_that_adds_up_by_chance_stays(read, text):
    assert len(read(text)) == text.count("\n") - 1


@pytest.mark.parametrize("seed", range(30))
def test_random_tables_lose_no_row(read, seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(4, 60), rng.integers(1, 4)
    values = [rng.poisson(2, shape), rng.normal(0, 9, shape).round(1), rng.lognormal(3, 2, shape)]
    rows = pd.DataFrame(values[seed % 3].round(1)).add_prefix("x")
    assert len(read(rows.to_csv(index=False))) == len(rows)


def test_text_as_written_has_the_same_rows(read):
    table = read("id,a,b\n007,12,150\nNA,7,230\n+44,31,95\n,50,475\n", labels=True)
    assert table.to_dict("list") == {
        "id": ["007", "NA", "+44"],
        "a": ["12", "7", "31"],
        "b": ["150", "230", "95"],
    }


UNEVEN = {
    "one subtotal": lambda t: [t[:9], total(t[:9], "Ara"), t[9:]],
    "one subtotal and the total": lambda t: [t[:9], total(t[:9], "Ara"), t[9:], total(t, "Genel")],
    "one subtotal above its rows": lambda t: [t[:5], total(t[5:12], "Mellan"), t[5:]],
    "a first group of one": lambda t: [
        part for g in (t[:1], t[1:10], t[10:]) for part in (g, total(g, "Σ"))
    ],
    "all at the end": lambda t: [t, *by_plant(t, lambda n, g: [total(g, n + "!")]), total(t, "")],
    "the total twice": lambda t: [total(t, "Alle"), t, total(t, "Alle")],
    "extremes": lambda t: [t, total(t, "Summa"), total(t, "Min", "min"), total(t, "Max", "max")],
}


@pytest.mark.parametrize("layout", UNEVEN)
def test_totals_need_not_cover_the_table_evenly(read, layout):
    rows = runs(0)
    table = read(pd.concat(UNEVEN[layout](rows))[rows.columns].to_csv(index=False))
    pd.testing.assert_frame_equal(table, rows, check_dtype=False)


@pytest.mark.parametrize("seed", range(5))
def test_a_column_in_two_units_is_no_second_witness(read, seed):
    grams = np.random.default_rng(seed).lognormal(7, 1.5, 2_000).round()
    assert len(read(pd.DataFrame({"g": grams, "kg": grams / 1000}).to_csv(index=False))) == 2_000


def test_an_item_that_is_two_others_together_stays(read):
    rows = runs(0).assign(plant=[f"box of {letter}" for letter in "abcdefghijklmnopqrstuvwx"])
    rows.loc[9, ["hours", "tonnes", "margin"]] = total(rows[7:9], "").iloc[0, 1:]
    assert len(read(rows.to_csv(index=False))) == len(rows)


def test_durations_add_up_too(read):
    text = "job,took\n" + "".join(f"j{n},0{n}:1{n}:07\n" for n in range(1, 6)) + "Σ,16:05:35\n"
    assert len(read(text)) == 5
