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
        "\u{feff}\"Day\";\" PRICE \"\r\n2024-01-01;1.5\r\n\r\n;\r\n2024-01-02;\"-1234.5\"",
        "Price\nExported, by day\n\nday\tprice\tnote\n1\t+15e-1\ta, b\n2\t\u{2212}1234.5\n",
        "price\r1.5\r-1234.5\r\r",
        "price\r\r\n1.5\r\r\n-1234.5\r\r\n",
        "# made in 2024\n# day  price\n  1   1.5\n  2  -1234.5\n",
        "Account,12345\n\ndate,price\n\"Jan 2, 2024\",1.5\n\"Jan 3, 2024\",-1234.5\n",
        "Field,Price,High\nTicker,7203,7203\nDate,,\n2024-01-02,1.5,2\n2024-01-03,-1234.5,2\n",
        "Prices\nprice\n1,5\n-1234,5\n",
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
        ("p\0r\0i\0c\0e\0\n\0", "line 1: this is not UTF-8 text"),
        ("price,size\n1,2\n,\n3,4\n", "line 3, column \"price\": the cell is empty"),
        ("price,size\n1,2\n,\n", "line 3, column \"price\": the cell is empty"),
        ("price\n1\n\n2\n", "line 3, column \"price\": the cell is empty"),
        ("price\n#DIV/0!\n2\n", "line 2, column \"price\": \"#DIV/0!\" is not a number"),
        ("id,price\na,1\nid,price,note\nb,2,c\n", "line 3: the row has 3 cells"),
        ("id,price\na,1\nid,price\nb,2\n", "line 3: the header stands here again"),
        ("day;price\n1;1.234\n2;980\n", "line 2, column \"price\": \"1.234\" is ambiguous"),
        ("day price\n1 1.5\n2.5\n", "line 3: the row has 1 cells"),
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
    desk.write("d.csv", "rate\n1,5\n");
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
        "1 2.5\n3   4\n",
        "1 2,5\n3 4\n",
        "date,7203,000002\n2024-01-02,1,2.5\n2024-01-03,3,4\n",
        "when,NA,600519\n2024-01-02,1,2.5\n2024-01-03,3,4\n",
        "2024-01-02,1,2.5\n2024-01-03,3,4\n",
        ",0,1\n0,1,2.5\n1,3,4\n",
        ",7203,6758\n0,1,2.5\n1,3,4\n",
        "Unnamed: 0,a,b\n0,1,2.5\n1,3,4\n",
        "Tag,a,b\n20240131,1,2.5\n20240201,3,4\n",
        "timestamp,a,b\n1706745600,3,4\n1706659200,1,2.5\n",
        "ticker,a,b\n7203,1,2.5\n6758,3,4\n",
        "a,tags,b\n1,\"x|7|y\",2.5\n3,\"y|9|z\",4\n",
        "1,x|7|y,2.5\n3,y|9|z,4\n",
        ",,\n,a,b\n,1,2.5\n,3,4\n",
        "x,1,2.5\ny,3,4\n",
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

#[test]
fn two_readings_are_refused_with_the_option_that_decides() {
    for (csv, option, expected) in [
        ("land,2020,2021\nFR,1500,1600\n", "--header 1", json!([[1500.0, 1600.0]])),
        ("7203,6758\n1.5,2.5\n", "--header 1", json!([[1.5, 2.5]])),
        ("0\n5.5\n", "--header 1", json!([[5.5]])),
        ("0,1\n1,0\n", "--header none", json!([[0.0, 1.0], [1.0, 0.0]])),
        ("a,b\nkg,m\n1,2\n", "--header 2", json!([[1.0, 2.0]])),
        ("Title\nname\n1\n", "--header 2", json!([[1.0]])),
        ("1 200\n3 400\n", "--separator space", json!([[1.0, 200.0], [3.0, 400.0]])),
        ("1 200\n3 400\n", "--separator none", json!([[1200.0], [3400.0]])),
        ("name\n1,5\n2,25\n", "--decimal comma", json!([[1.5], [2.25]])),
        ("name\n1,5\n2,25\n", "--separator comma", json!([[1.0, 5.0], [2.0, 25.0]])),
    ] {
        let desk = desk("matrix", csv);
        desk.refuses("run p.mb -i x=d.csv", option);
        assert_eq!(desk.y(&format!("run p.mb -i x=d.csv {option}")), expected, "{csv}");
    }
    desk("matrix", "name,v\nfoo,NA\nbar,2\n").refuses("run p.mb -i x=d.csv", "line 2, column \"v\"");
    desk("matrix", "x\n1\n2\nx,y\n3,4\n").refuses("run p.mb -i x=d.csv", "line 4");
}

#[test]
fn a_late_row_that_contradicts_the_first_ones_is_refused() {
    for (header, early, late, cause) in [
        ("a\tb", "1.234\t7", "1.234\t7,5", "line 3002 has a decimal comma"),
        ("a\tb", "1.234\t7", "1,5\t7", "line 3002 has a decimal comma"),
        ("a,b", "1,unknown", "1,2", "line 3002, column \"b\": a number stands"),
    ] {
        let csv = format!("{header}\n{}{late}\n", format!("{early}\n").repeat(3000));
        desk("matrix", &csv).refuses("run p.mb -i x=d.csv", cause);
    }
}

#[test]
fn a_file_in_another_encoding_is_refused_by_name() {
    let desk = desk("vector", "");
    desk.write("d.csv", b"name,x\na,1\nM\xfcller,2\n");
    desk.refuses("run p.mb -i x=d.csv", "d.csv: line 3: this is not UTF-8 text");
    desk.write("f.txt", b"x\n\xe9\n");
    desk.refuses("run --population f.txt -i x=1", "f.txt: line 2: this is not UTF-8 text");
}

#[test]
fn a_file_of_many_blocks_keeps_its_rows_and_lines() {
    let rows = (0..200_000).map(|k| format!("{k}.5,\"a\r\nb\",{}\r\n", 2 * k));
    let csv = format!("a,note,b\r\n{}", String::from_iter(rows));
    let desk = desk("matrix", &csv);
    let expected = Vec::from_iter((0..200_000).map(f64::from).map(|k| [k + 0.5, 2.0 * k]));
    assert_eq!(desk.y("run p.mb -i x=d.csv"), json!(expected));
    desk.write("d.csv", csv + "1,c,oops\r\n");
    desk.refuses("run p.mb -i x=d.csv", "line 400002, column \"b\"");
}

#[test]
fn a_file_is_held_to_the_memory_limit() {
    let desk = desk("matrix", &",".repeat(100_000));
    desk.refuses("run p.mb -i x=d.csv --memory-limit 1", "line 1: the row has more than 4096 cells");
    desk.write("d.csv", "1.5\n".repeat(200_000));
    desk.refuses("run p.mb -i x=d.csv --memory-limit 1", "raise `--memory-limit`");
    desk.write("d.json", format!("[[{}1]]", "1,".repeat(200_000)));
    desk.refuses("run p.mb -i x=d.json --memory-limit 1", "raise `--memory-limit`");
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
