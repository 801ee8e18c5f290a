//! CSV files as people save them.

use serde_json::json;

use crate::{Desk, identity};

fn desk(ty: &str, csv: &str) -> Desk {
    Desk::with(&[("p.mb", &identity(ty)), ("d.csv", csv)])
}

#[test]
fn a_column_as_people_save_it_gives_the_same_result() {
    for csv in [
        "day,price\n1,1.5\n2,-1234.5\n",
        "\u{feff}\"Day\";\" PRICE \"\r\n1;1.5\r\n\r\n;\r\n2;\"-1234.5\"",
        "Price\nExported, by day\n\nday\tprice\tnote\n1\t+15e-1\ta, b\n2\t\u{2212}1234.5\n",
        "price\r1.5\r\r-1234.5\r",
        "sep=;\nday;price\n01.02.2024;1,5\n02.02.2024;-1.234,5\n",
        "note, \"price\"\n\"two\nlines\", \"1.5\"\nb,\"-1,234.5\"\n",
        "# price|day\n1.5|1\n-1\u{a0}234.5|2\n",
    ] {
        assert_eq!(desk("vector", csv).y("run p.mb -i x=d.csv:price"), json!([1.5, -1234.5]), "{csv}");
    }
}

#[test]
fn a_bad_cell_is_refused_with_its_place_and_cause() {
    for (csv, cause) in [
        ("day,price\n1,1.5\n\n2,\n", "line 4, column \"price\": the cell is empty"),
        ("day,price\r\n\"a\r\nb\",1.5\r\n\r\n2\r\n", "line 5, column \"price\": the cell is empty"),
        ("price\n1\n\"\"\n", "line 3, column \"price\": the cell is empty"),
        ("price\nNaN\n", "line 2, column \"price\": \"NaN\" is not a finite number"),
        ("price\n1e999\n", "line 2, column \"price\": \"1e999\" is not a finite number"),
        ("day;price\n1;1,500\n", "line 2, column \"price\": \"1,500\" is ambiguous"),
        ("rate;price\n0,5;1.500\n", "line 2, column \"price\": \"1.500\" is ambiguous"),
        (
            "day;price\n1;1.5\n2;1,5\n",
            "line 3, column \"price\": \"1,5\" is not a number with a decimal point",
        ),
        ("day,price\n1,1,5\n", "line 2: the row has 3 cells"),
        ("price,note\n1,\"5 inch\n2,b\n", "line 2: a quote is opened and never closed"),
        ("day,price\n1,1.5\nTotal,1.5\n", "line 3: the last row is labelled \"Total\""),
        ("day,cost\n1,2\n", "there is no column \"price\"; the columns seem to be [\"day\", \"cost\"]"),
        ("price,price\n1,2\n", "2 columns are named"),
        ("p\0r\0i\0c\0e\0\n\0", "this is not UTF-8 text"),
        ("", "the file is empty"),
    ] {
        desk("vector", csv).refuses("run p.mb -i x=d.csv:price", &format!("d.csv: {cause}"));
    }
}

#[test]
fn the_option_settles_an_ambiguous_decimal_mark() {
    let desk = desk("vector", "day;x\n1;1,500\n");
    assert_eq!(desk.y("run p.mb -i x=d.csv --decimal comma"), json!([1.5]));
    assert_eq!(desk.y("run p.mb -i x=d.csv --decimal point"), json!([1500.0]));
    desk.write("d.csv", "x\n1,5\n");
    desk.refuses("run p.mb -i x=d.csv", "--decimal comma");
    assert_eq!(desk.y("run p.mb -i x=d.csv --decimal comma"), json!([1.5]));
}

#[test]
fn a_whole_file_is_a_matrix_of_its_columns_of_numbers() {
    for csv in [
        "1,2.5\n3,4\n",
        "a,b,\n1,2.5,\n\n3,4,\n",
        "1;2,5\n3;4\n",
        "Report,2024,\ndate,a,b\n2024-01-02,1,2.5\n2024-01-03,3,4\n",
        ",a,b\n0,1,2.5\n1,3,4\n",
        "A title\n1\t2.5\n3\t4\n",
    ] {
        assert_eq!(desk("matrix", csv).y("run p.mb -i x=d.csv"), json!([[1.0, 2.5], [3.0, 4.0]]), "{csv}");
    }
    let chosen = desk("point-set", "a,b,c\n1,2,3\n");
    assert_eq!(chosen.y("run p.mb -i x=d.csv:c,a"), json!([[3.0, 1.0]]));
    chosen.refuses("run p.mb -i x=d.csv", "do not make a point-set");
    desk("matrix", "1,oops\n3,4\n").refuses("run p.mb -i x=d.csv", "line 1, column 2: \"oops\"");
    desk("matrix", "a,b\n$1,2\n").refuses("run p.mb -i x=d.csv", "line 2, column \"a\": \"$1\"");
    desk("vector", "a,b\n1,2\n").refuses("run p.mb -i x=d.csv", "choose one of the columns \"a\", \"b\"");
}

const GAPS: &str = "a,b,unused\n1,10,\n,20,x\n3,NA,x\n4,40,x\n";

#[test]
fn dropping_keeps_the_columns_of_a_file_in_step() {
    let desk = Desk::with(&[("p.mb", "input a: vector\ninput b: vector\noutput y = a + b"), ("d.csv", GAPS)]);
    assert_eq!(desk.y("run p.mb -i a=d.csv:a -i b=./d.csv:b --missing drop"), json!([11.0, 44.0]));
    desk.refuses("run p.mb -i a=d.csv:a -i b=d.csv:b --missing mask", "input a_mask: boolean-vector");
}

#[test]
fn masks_say_where_the_numbers_are() {
    let run = |masks: &str, output: &str| {
        let program = format!("input a: vector\ninput b: vector\n{masks}\noutput y = {output}");
        Desk::with(&[("p.mb", &program), ("d.csv", GAPS)])
            .y("run p.mb -i a=d.csv:a -i b=d.csv:b --missing mask")
    };
    let each = "input a_mask: boolean-vector\ninput b_mask: boolean-vector";
    assert_eq!(run(each, "b_mask"), json!([true, true, false, true]));
    assert_eq!(run(each, "a"), json!([1.0, 0.0, 3.0, 4.0]));
    assert_eq!(run("input known: boolean-vector", "known"), json!([true, false, false, true]));
}
