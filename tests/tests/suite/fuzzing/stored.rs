//! Aggregates and checkpoints.

use fastrand::Rng;
use mathblocks::study::{Source, State, Study};
use mathblocks::{Aggregate, Program};
use mathblocks_tests::{TestWorker, Worker};
use serde_json::{Value as Json, json};

use super::{assert_is_refusal, fuzz_with, mutated, pick};

/// The JSON pointer to each part.
fn pointers(json: &Json, own: String, all: &mut Vec<String>) {
    match json {
        Json::Array(items) => {
            items.iter().enumerate().for_each(|(k, item)| pointers(item, format!("{own}/{k}"), all))
        }
        Json::Object(fields) => {
            fields.iter().for_each(|(key, field)| pointers(field, format!("{own}/{key}"), all))
        }
        _ => {}
    }
    all.push(own);
}

/// Mostly it changes one part and stays JSON, so that the checks behind the syntax are reached.
pub fn mutated_json(rng: &mut Rng, text: &str) -> String {
    if rng.u8(..4) == 0 {
        return mutated(rng, text);
    }
    let mut json: Json = serde_json::from_str(text).unwrap();
    let mut all = Vec::new();
    pointers(&json, String::new(), &mut all);
    let other = json.pointer(&pick(rng, &all)).unwrap().clone();
    let part = json.pointer_mut(&pick(rng, &all)).unwrap();
    let numbers = [
        json!(0),
        json!(1),
        json!(2),
        json!(-1),
        json!(0.5),
        json!(1e308),
        json!(-1e308),
        json!(i32::MAX),
        json!(u64::MAX),
    ];
    match part {
        _ if rng.u8(..5) == 0 => *part = other,
        Json::Number(number) if rng.bool() => {
            *part = json!(number.as_i64().unwrap_or(0).saturating_add(pick(rng, &[-1, 1])))
        }
        Json::Number(_) => *part = pick(rng, &numbers),
        Json::Bool(flag) => *flag ^= true,
        Json::String(text) => *text = mutated(rng, text),
        Json::Array(items) if !items.is_empty() => {
            let position = rng.usize(..items.len());
            match rng.u8(..4) {
                0 => items.clear(),
                1 => drop(items.remove(position)),
                2 => items.push(items[position].clone()),
                _ => items.swap(0, position),
            }
        }
        Json::Object(fields) if !fields.is_empty() => {
            let key = pick(rng, &Vec::from_iter(fields.keys().cloned()));
            fields.remove(&key);
        }
        _ => *part = other,
    }
    json.to_string()
}

#[test]
fn mutated_aggregates_are_read_or_refused() {
    let files = [
        include_str!("../../../../host/tests/fixtures/aggregate.json"),
        include_str!("../../../../host/tests/fixtures/aggregate-2.json"),
        include_str!("../../../../host/tests/fixtures/aggregate-2-piece.json"),
    ];
    let read = |text: &String| {
        let Ok(mut total) = Aggregate::from_json(text).inspect_err(assert_is_refusal) else { return false };
        for other in files.map(|file| Aggregate::from_json(file).unwrap()).iter().chain([&total.clone()]) {
            drop(total.merge(other).or_else(|_| total.pool(other)).inspect_err(assert_is_refusal));
        }
        assert_eq!(Aggregate::from_json(&total.to_json()).unwrap().to_json(), total.to_json());
        let valid = total.valid_only();
        assert!(valid.variance().is_none_or(|variance| variance >= 0.0));
        assert!(valid.minimum() <= valid.mean() && valid.mean() <= valid.maximum());
        true
    };
    fuzz_with(300, |rng| pick(rng, &files).to_owned(), |rng, text| mutated_json(rng, text), read);
}

/// The checksum would refuse every change, so half of the mutations get a new one.
#[test]
fn mutated_checkpoints_are_read_or_refused() {
    let text = "input i: scalar; u = random.uniform(1, 0, i); require low: u < 0.9; require log(u - 0.01) < 0
                output y = exp(u), key = floor(3 * u), pair = [u, sqrt(u - 0.1)]";
    let program = Program::from_text(text).unwrap();
    let study = || {
        let study = Study::new(&program, Source::Indices("i", 0..120)).skip_invalid(true);
        study.by("key").quantile("y", 0.5).histogram("y", 1.0..2.0, 3).largest("y", 2)
    };
    let workers = [Worker::reference()];
    let halves = [1, 2].map(|part| study().shard(part, 2).first_pass(&workers).unwrap());
    let mut searching = study().first_pass(&workers).unwrap();
    let finished = study().finish(&workers, searching.clone()).unwrap();
    searching.start_round(true).unwrap();
    let files = [&halves[0], &searching, &finished].map(State::to_json);

    let mutate = |rng: &mut Rng, text: &String| {
        if rng.bool() {
            return mutated(rng, text);
        }
        let state = mutated_json(rng, &serde_json::from_str::<Json>(text).unwrap()["state"].to_string());
        let checksum = blake3::hash(state.trim().as_bytes());
        format!(r#"{{"format":"mathblocks-study","version":1,"checksum":"{checksum}","state":{state}}}"#)
    };
    let read = |text: &String| {
        let Ok(mut state) = State::from_json(text).inspect_err(assert_is_refusal) else { return false };
        assert_eq!(State::from_json(&state.to_json()).unwrap().to_json(), state.to_json());
        for report in [false, true].map(|skips| state.report(skips)) {
            assert!(report.passed <= report.samples && serde_json::to_string(&report).is_ok());
            assert!(!report.to_string().is_empty());
        }
        drop(state.merge(halves[1].clone()).inspect_err(assert_is_refusal));
        drop(study().finish(&workers, state).map(|state| state.report(true)).inspect_err(assert_is_refusal));
        true
    };
    fuzz_with(60, |rng| pick(rng, &files), mutate, read);
}
