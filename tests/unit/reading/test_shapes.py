"""Which lines are data, and whether they make a table, baskets or sequences."""

import pytest

from pithead.errors import InputError
from tests.unit.reading.files import read

TABLES = {
    "no header": ("1.5,a\n2.5,b\n", {"column1": [1.5, 2.5], "column2": ["a", "b"]}),
    "no header, a gap first": ("?,a\n2.5,b\n", {"column1": [None, 2.5], "column2": ["a", "b"]}),
    "no header, empty columns": (",1,,2\n,3,,4\n", {"column1": [1, 3], "column2": [2, 4]}),
    "no header, decimal commas": ("1,5;2,5\n3,5;4,5\n", {"column1": [1.5, 3.5], "column2": [2.5, 4.5]}),
    "no header, spaced decimal commas": ("1,5 2,5\n3,5 4,5\n", {"column1": [1.5, 3.5], "column2": [2.5, 4.5]}),
    "no header, whole numbers": ("1,2\n3,4\n", {"column1": [1, 3], "column2": [2, 4]}),
    "no header, a title": ("my points\n\n1 2 3\n4 5 6\n", {"column1": [1, 4], "column2": [2, 5], "column3": [3, 6]}),
    "one row": ("a,b\n1,2\n", {"a": [1], "b": [2]}),
    "one column": ("price\n1,5\n22,75\n3\n", {"price": [1.5, 22.75, 3]}),
    "one column of names": ("name\nAnn Lee\nBo Li\n", {"name": ["Ann Lee", "Bo Li"]}),
    "one column of times": ("the time\n1 h 20\n2 h 10\n", {"the time": ["1 h 20", "2 h 10"]}),
    "one column of prose": (
        "review\nGood tea, but the jam was sour.\nI would buy it again.\n",
        {"review": ["Good tea, but the jam was sour.", "I would buy it again."]},
    ),
    "no header, a rare label first": (
        "spam\tWin a prize now if you call us back today!\n" + "ham\tSee you at the station at six.\n" * 3,
        {
            "column1": ["spam", "ham", "ham", "ham"],
            "column2": ["Win a prize now if you call us back today!", *["See you at the station at six."] * 3],
        },
    ),
    "only words": ("sky,play\nsun,no\nsun,yes\n", {"sky": ["sun", "sun"], "play": ["no", "yes"]}),
    "only words, a title": ("Games,\nsky,play\nsun,no\nsun,yes\n", {"sky": ["sun", "sun"], "play": ["no", "yes"]}),
    "only words, a footer": ("sky,play\nsun,no\nsun,yes\nMade by us\n", {"sky": ["sun", "sun"], "play": ["no", "yes"]}),
    "repeated names": ("x,X,x_2,\n1,2,3,4\n", {"x": [1], "X_3": [2], "x_2": [3], "column4": [4]}),
    "years as names": ("land,2019,2020\nNO,1,2\nSE,3,4\n", {"land": ["NO", "SE"], "2019": [1, 3], "2020": [2, 4]}),
    "numbers as names": ("shop,1,2,3\nA,0,1,0\nB,1,0,0\n", {"shop": ["A", "B"], "1": [0, 1], "2": [1, 0], "3": [0, 0]}),
    "numpy": ("# x y\n1.5 2\n3.5 4\n", {"x": [1.5, 3.5], "y": [2, 4]}),
    "a column named #": ("#,x\n7,1.5\n9,2.5\n", {"#": [7, 9], "x": [1.5, 2.5]}),
    "row names from R": ('"x" "y"\n"a" 1 2\n"b" 3 4\n', {"column1": ["a", "b"], "x": [1, 3], "y": [2, 4]}),
    "aligned": ("name   x\nann    1\nbo   22\n", {"name": ["ann", "bo"], "x": [1, 22]}),
    "ruled": ("| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n", {"a": [1, 2], "b": ["x", "y"]}),
    "one-hot with gaps": (
        "tea,jam,rye\n2,1,\n,3,1\n1,,\n",
        {"tea": [2, None, 1], "jam": [1, 3, None], "rye": [None, 1, None]},
    ),
    "trailing gaps left off": (
        "a,b,c\n1\n2,3\n4,5,6\n7\n",
        {"a": [1, 2, 4, 7], "b": [None, 3, 5, None], "c": [None, None, 6, None]},
    ),
    "a last row of gaps": ("who,x\nAnn Lee,1\nBo Li,\n", {"who": ["Ann Lee", "Bo Li"], "x": [1, None]}),
    "a total": ("firm,x\nShell,1\nBP,2\nTotal,3\n", {"firm": ["Shell", "BP"], "x": [1, 2]}),
    "a total with no label": ("firm,x\nA,1.5\nB,2\nC,4\n,7.5\n", {"firm": ["A", "B", "C"], "x": [1.5, 2, 4]}),
    "subtotals": (
        "firm,x\nA,1\nB,2\nSubtotal,3\nC,4\nSubtotal,4\nTotal,7\n",
        {"firm": ["A", "B", "C"], "x": [1, 2, 4]},
    ),
    "a pivot table's totals": (
        "land,city,x\nNO,Oslo,1\n,Bodø,2\nNO Total,,3\nSE,Lund,4\nTotal,,4\nFI,Oulu,5\nGrand Total,,12\n",
        {"land": ["NO", None, "SE", "FI"], "city": ["Oslo", "Bodø", "Lund", "Oulu"], "x": [1, 2, 4, 5]},
    ),
    "a total after a run, and a product named like one": (
        "item,x\nTea,1\nTea,2\nTea Total,3\nColgate,4\nColgate Total,4\nJam,1\n",
        {"item": ["Tea", "Tea", "Colgate", "Colgate Total", "Jam"], "x": [1, 2, 4, 4, 1]},
    ),
    "psql": (" a | b\n---+---\n 1 | x\n 2 | y\n(2 rows)\n", {"a": [1, 2], "b": ["x", "y"]}),
    "mysql": ("+---+---+\n| a | b |\n+---+---+\n| 1 | x |\n| 2 | y |\n+---+---+\n", {"a": [1, 2], "b": ["x", "y"]}),
    "sqlcmd": ("a,bcd\n-,---\n1,x\n2,y\n\n(2 rows affected)\n", {"a": [1, 2], "bcd": ["x", "y"]}),
    "a survey's three header rows": (
        'Q1,Q2\nHow happy?,Your age\n"{""ImportId"":""Q1""}","{""ImportId"":""Q2""}"\n5,30\n4,41\n3,22\n',
        {"Q1": [5, 4, 3], "Q2": [30, 41, 22]},
    ),
    "a bank's summary above": (
        'Description,,Amt.\nTotal credits,,"1,500.00"\nTotal debits,,-20.00\n\nPayee,Kind,Amount,Balance\n'
        'Pay,in,"1,500.00","1,500.00"\nRent,out,(20.00),"1,480.00"\nFee,out, $ - ,"1,480.00"\n',
        {
            "Payee": ["Pay", "Rent", "Fee"],
            "Kind": ["in", "out", "out"],
            "Amount": [1500, -20, 0],
            "Balance": [1500, 1480, 1480],
        },
    ),
    "a total in other words": ("firm,x\nA,1\nB,3\nAll firms,4\n", {"firm": ["A", "B"], "x": [1, 3]}),
    "a firm named like one": ("firm,x\nA,1\nB,3\nAll Saints,9\n", {"firm": ["A", "B", "All Saints"], "x": [1, 3, 9]}),
    "an average": ("grade,x\nGood,1\nBad,3\nAverage,2\n", {"grade": ["Good", "Bad"], "x": [1, 3]}),
    "a total and an average": ("grade,x\nGood,1\nBad,3\nTotal,4\nAverage,2\n", {"grade": ["Good", "Bad"], "x": [1, 3]}),
    "a grade": ("grade,x\nGood,1\nBad,3\nAverage,9\n", {"grade": ["Good", "Bad", "Average"], "x": [1, 3, 9]}),
    "a title with more commas": ("Sales, by region, 2024\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
    "a name that starts like a comment": ("% sold,x\n1,2\n3,4\n", {"% sold": [1, 3], "x": [2, 4]}),
    "codes first, not units": ("order,sku\nA7,B9\n1,2\n1,3\n", {"order": ["A7", "1", "1"], "sku": ["B9", "2", "3"]}),
    "no header, a code first": (
        "85123A,71053\n22633,71053\n",
        {"column1": ["85123A", "22633"], "column2": [71053] * 2},
    ),
    "no header, points that count up": ("1,5\n2,5\n3,9\n", {"column1": [1, 2, 3], "column2": [5, 5, 9]}),
    "years with letters as names": ("FY2020,2021E\n1500,1700\n", {"FY2020": [1500], "2021E": [1700]}),
    "item codes as names": ("101,102\n1,0\n0,2\n1,0\n", {"101": [1, 0, 1], "102": [0, 2, 0]}),
    "item codes above gaps": ("85123A,71053\n1,\n,2\n1,1\n", {"85123A": [1, None, 1], "71053": [None, 2, 1]}),
    "crosses": ("a,b,c\nx,,\nx,x,\nx,x,x\n", {"a": ["x"] * 3, "b": [None, "x", "x"], "c": [None, None, "x"]}),
    "ids and items alike": ("order,sku\nA,B\nB,A\nA,\n", {"order": ["A", "B", "A"], "sku": ["B", "A", None]}),
    "whole dollars": ('who,x\nA,"$1,234"\nB,$12\n', {"who": ["A", "B"], "x": [1234, 12]}),
    "two colons": (
        "1::Up, Again::Drama|War\n2::It::Drama\n",
        {"column1": [1, 2], "column2": ["Up, Again", "It"], "column3": ["Drama|War", "Drama"]},
    ),
    "two colons in names": ("name,x\nstd::map,1\nstd::set,2\n", {"name": ["std::map", "std::set"], "x": [1, 2]}),
    "tildes": ("who~x\nLee, Ann~1\nBo~2\n", {"who": ["Lee, Ann", "Bo"], "x": [1, 2]}),
    "orange, words": ("sky\tplay\nd\td\n\tclass\nsun\tno\nsun\tyes\n", {"sky": ["sun", "sun"], "play": ["no", "yes"]}),
    "orange, no flags": ("sky\tplay\nd\td\n\t\nsun\tno\nsun\tyes\n", {"sky": ["sun", "sun"], "play": ["no", "yes"]}),
    "orange, numbers": (
        "x\ty\tplay\nc\tc\tno yes\n\t\tclass\n1.5\t2\tno\n2.5\t3\tyes\n",
        {"x": [1.5, 2.5], "y": [2, 3], "play": ["no", "yes"]},
    ),
    "orange, numbered classes": (
        "who\tx\ty\nstring\tcontinuous\t0 1\nmeta\t\tclass\nA\t2\t0\nB\t3\t1\n",
        {"who": ["A", "B"], "x": [2, 3], "y": [0, 1]},
    ),
    "orange, values": (
        "sky\tplay\nsun rain\tno yes\n\tclass\nsun\tno\nrain\tyes\n",
        {"sky": ["sun", "rain"], "play": ["no", "yes"]},
    ),
    "a word that names a type": (
        "who,kind\nAnn Lee,text\nBo Li,call\n",
        {"who": ["Ann Lee", "Bo Li"], "kind": ["text", "call"]},
    ),
    "a dated title as wide as the table": (
        "Prices;May 2025\nitem;x\nA;1\nB;3\nC;4\n",
        {"item": ["A", "B", "C"], "x": [1, 3, 4]},
    ),
    "one column, a semicolon in its name": ("weight; kg\n1\n2\n3\n", {"weight; kg": [1, 2, 3]}),
    "letters that look like types": ("cap,stem\nc,d\ns,t\ns,t\n", {"cap": ["c", "s", "s"], "stem": ["d", "t", "t"]}),
    "a title of two cells": (
        "Prices;May 2025;\nitem;x;y\nA;1;2\nB;3;4\n",
        {"item": ["A", "B"], "x": [1, 3], "y": [2, 4]},
    ),
    "a title with a year": ("Prices,2025\nitem,x,y\nA,1,2\nB,3,4\n", {"item": ["A", "B"], "x": [1, 3], "y": [2, 4]}),
    "only words, a title of two cells": (
        "Games,in May,\nsky,wind,play\n" + "sun,low,no\nrain,high,yes\n" * 3,
        {"sky": ["sun", "rain"] * 3, "wind": ["low", "high"] * 3, "play": ["no", "yes"] * 3},
    ),
    "row names and a gap": (
        "x,y\nr1,1,a\nr2,2,\nr3,3,b\n",
        {"column1": ["r1", "r2", "r3"], "x": [1, 2, 3], "y": ["a", None, "b"]},
    ),
    "named points": ("@NAME=first one\n1 2\n@NAME=B\n3 4\n", {"column1": [1, 3], "column2": [2, 4]}),
    "named axes": (
        "@ATTRIBUTEDEF=X\n@ATTRIBUTEDEF=Y axis\n@NAME=A\n1 2\n@NAME=B\n3 4\n",
        {"X": [1, 3], "Y axis": [2, 4]},
    ),
    "one column, one semicolon": ("city\nOslo\nBern; CH\nRome\n", {"city": ["Oslo", "Bern; CH", "Rome"]}),
    "one column, a few commas": (
        "city\n" + "Oslo\n" * 200 + "Paris, TX\n" * 2,
        {"city": ["Oslo"] * 200 + ["Paris, TX"] * 2},
    ),
    "scattered notes": (
        "who,job,x,y\nA,p,1,2\nB,q,3,4\nSome,,,\n,like to write,,\n,,at the,bottom\n,,,too!\n",
        {"who": ["A", "B"], "job": ["p", "q"], "x": [1, 3], "y": [2, 4]},
    ),
    "a firm named Total": (
        "firm,x\nShell,40\nEni,31\nTotal,55\n",
        {"firm": ["Shell", "Eni", "Total"], "x": [40, 31, 55]},
    ),
    "a remark first": ("who,x\nA,soon\nB,1.5\nC,2\nD,3\n", {"who": ["A", "B", "C", "D"], "x": [None, 1.5, 2, 3]}),
}


@pytest.mark.parametrize("case", TABLES)
def test_tables(bench, case):
    text, expected = TABLES[case]
    assert read(bench, text) == expected


BOUGHT = [["tea", "whole milk", "jam"], ["jam"], ["rye", "tea"], ["whole milk", "rye"], ["jam", "tea"], ["fig"]]
RAGGED = "".join(",".join(basket) + "\n" for basket in BOUGHT)
PADDED = "".join(",".join([*basket, "", ""][:3]) + "\n" for basket in BOUGHT)
BY_R = '"V1","V2","V3"\n' + "".join(",".join([*basket, "NA", "NA"][:3]) + "\n" for basket in BOUGHT)


@pytest.mark.parametrize(
    "text",
    [
        RAGGED,
        PADDED,
        RAGGED.replace(",", ";"),
        RAGGED.replace(",", "\t"),
        RAGGED.replace(",", " , ").replace("\n", "\n\n"),
        "item 1,item 2,item 3\n" + PADDED,
        "0,1,2\n" + PADDED,
        BY_R,
        BY_R.replace("NA", "nan").replace("V", "item"),
        BY_R.partition("\n")[2],
        "".join(f'"{n or ""}",{line}\n' for n, line in enumerate(BY_R.splitlines())),
        "".join(f'"{n}",{line}\n' if n else f"{line}\n" for n, line in enumerate(BY_R.splitlines())),
        "".join(f"@ITEM={n}={item}\n" for n, item in enumerate(["tea", "whole milk", "jam", "rye", "fig"], 1))
        + "1 2 3\n3\n4 1\n2 4\n3 1\n5\n",
        "TID,items\n" + "".join(f"{n},{line}\n" for n, line in enumerate(RAGGED.splitlines())),
        RAGGED.replace("fig", "# Exported: 1 May\nfig"),
        "Till roll, May\n\n" + RAGGED,
        "".join(f'"{line}"\n' for line in RAGGED.splitlines()),
        "".join(f"{basket}\n".replace("'", '"') for basket in BOUGHT),
        "".join(f'{{"id": {n}, "bought": {basket}}}\n'.replace("'", '"') for n, basket in enumerate(BOUGHT)),
    ],
)
def test_baskets(bench, text):
    assert read(bench, text) == {"items": BOUGHT}


@pytest.mark.parametrize(
    "text",
    [
        "caviar,truffle,saffron\ntea,jam,\njam,,\nrye,tea,\n",
        "caviar,truffle,saffron\n" + "tea,jam,\njam,,\nrye,tea,\n" * 30,
        "caviar,truffle,saffron\n" + "tea,jam\njam\nrye,tea\n" * 30,
        "caviar\n" + "tea,jam\njam,rye\nrye,tea\n" * 30,
        "tea,jam\njam,rye\nrye,tea\n" * 30 + "total\n",
        "a,b\nc\n",
        "a\nb,c,d\nb,e,f\n",
        "x,y,z\na,b\na\na,b,c\n",
        "x,y\na,b,c\na,b,c\n",
        "30 31 32\n0 1\n0 2\n0 3\n0\n",
        "22014,22036A,22039\n22008A,22028A,\n22015,22016A,22039\n22029,,\n22016A,22014,\n22008A,,\n",
        "007,7,1E3\nNA,7\n7\n",
        "a b c\na d\nb\nb c d\n",
        "1 2 3 \n2 4\n5\n",
        "1 2\n1 3\n" * 3000 + "1 2 3\n",
    ],
)
def test_no_basket_is_taken_for_a_header_title_or_footer(bench, text):
    expected = [line.replace(",", " ").split() for line in text.splitlines()]
    assert read(bench, text) == {"items": expected}


def test_baskets_quoted_whole_may_start_with_one_item(bench):
    assert read(bench, '"TEA"\n"MILK,BREAD"\n"JAM,TEA"\n') == {"items": [["TEA"], ["MILK", "BREAD"], ["JAM", "TEA"]]}
    assert read(bench, 'name\n"Lee, Ann"\n"Li, Bo"\n') == {"name": ["Lee, Ann", "Li, Bo"]}


@pytest.mark.parametrize("options", [{}, {"layout": "baskets"}])
@pytest.mark.parametrize(("stem", "copies"), [("i", 1), ("i", 5), ("item", 5)])
def test_a_first_basket_of_numbered_items_is_kept(bench, options, stem, copies):
    text = (",".join(f"{stem}{n}" for n in range(60)) + "\n") * copies + "x,y\ny\ny,x\n" * 30
    assert bench.dataset(text, **options).rows == copies + 90


def test_lines_said_to_be_baskets_hold_no_title(bench):
    assert read(bench, "caviar\n\n" + RAGGED, layout="baskets") == {"items": [["caviar"], *BOUGHT]}


@pytest.mark.parametrize("text", ["a\n1,5\n2,5\n", "item1,item2\nitem3\n"])
def test_lines_said_to_be_baskets_are_all_split_and_kept(bench, text):
    assert read(bench, text, layout="baskets") == {"items": [line.split(",") for line in text.splitlines()]}


def test_equal_baskets_are_a_table_with_no_header(bench):
    data = bench.dataset("tea,jam\nrye,fig\njam,rye\n")
    assert (data.layout, data.header, data.rows) == ("table", False, 3)


def test_padding_is_no_item_though_no_item_comes_twice(bench):
    assert read(bench, "V1,V2,V3\na,b,NA\nc,NA,NA\nd,e,f\n") == {"items": [["a", "b"], ["c"], ["d", "e", "f"]]}


def test_items_of_one_name_stay_apart(bench):
    assert read(bench, "@ITEM=1=mug\n@ITEM=2=mug\n1 2\n1\n") == {"items": [["mug (1)", "mug (2)"], ["mug (1)"]]}


def test_sequences(bench):
    text = "@CONVERTED_FROM_TEXT\n@ITEM=1=tea\n1 2 -1 3 -1 -2\n<0> 4 -1 -2"
    assert read(bench, text) == {"events": [[["tea", "2"], ["3"]], [["4"]]]}
    assert read(bench, "1 -1 2 -2\n3 -2\n") == {"events": [[["1"], ["2"]], [["3"]]]}


def test_what_the_user_says_holds(bench):
    assert read(bench, "1,2\n3,4\n", header=True) == {"1": [3], "2": [4]}
    assert read(bench, "a,b\nc,d\n", header=False) == {"column1": ["a", "c"], "column2": ["b", "d"]}
    assert read(bench, "a,b\nc,d\n", layout="baskets") == {"items": [["a", "b"], ["c", "d"]]}
    assert read(bench, "whole milk\nrye\n", layout="baskets") == {"items": [["whole milk"], ["rye"]]}
    assert read(bench, "a:b\n1,5:2\n", delimiter=":") == {"a": [1.5], "b": [2]}
    assert read(bench, 'a,b\n"x",1\n', quote="") == {"a": ['"x"'], "b": [1]}
    assert read(bench, "5,6\na,b\n1,2\n3,4\n", skip_lines=1, footer_lines=1) == {"a": [1], "b": [2]}
    assert read(bench, "a,b\nx,1\nTotal,1\n", footer_lines=0)["a"] == ["x", "Total"]


def test_a_line_with_too_many_cells_is_named(bench):
    text = "name,x\n" + "Ann,1\n" * 20 + "Lee, Bo,2\nCy,3\n"
    with pytest.raises(InputError, match="Line 22 has 3 cells") as refusal:
        bench.dataset(text)
    assert read(bench, text, **{refusal.value.field: "skip"})["x"] == [1] * 20 + [3]
