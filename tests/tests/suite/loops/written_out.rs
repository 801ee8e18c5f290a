//! A loop gives the bits of its steps written out.

use fastrand::Rng;
use mathblocks::{DeviceWorker, Program};
use mathblocks_tests::{TestWorker, Worker};

use super::{check_batch, program};

crate::workers::on_both_devices!(random_loops_equal_their_steps);

/// In these texts, `$` follows a name that changes with the step.
struct Model {
    first: i32,
    steps: i32,
    /// The name, the first value and the next one, if that is another.
    states: Vec<(&'static str, String, Option<String>)>,
    condition: Option<String>,
    collected: Option<String>,
}

fn expression(rng: &mut Rng, leaves: &[&str], depth: u32) -> String {
    if depth == 0 || rng.u8(..8) == 0 {
        return rng.choice(leaves).unwrap().to_string();
    }
    let forms = [
        "(A + B)",
        "(A - B)",
        "(A * B)",
        "(A / (B + 0.3))",
        "max(A, B)",
        "sin(A)",
        "exp(-abs(A))",
        "log(A + 2)",
        "sqrt(abs(A))",
        "if(A < B, C, 0.25)",
        "coalesce(log(A), B)",
        "where(A > 0, B, C)",
        "mean([A, B, C])",
        "scaled(A, B)",
    ];
    let form = rng.choice(forms).unwrap().chars();
    form.map(|c| if c.is_ascii_uppercase() { expression(rng, leaves, depth - 1) } else { c.into() }).collect()
}

impl Model {
    fn random(rng: &mut Rng) -> Self {
        let outer = ["i / 7", "0.5", "outer", "random.uniform(1, 0, i)"];
        let mut leaves =
            vec!["a$", "b$", "a$", "t$", "outer", "1.5", "random.normal(3, stream(\"z\", t$ + 9), i)"];
        let has_vector = rng.bool();
        leaves.extend(["v$[0]", "v$[-1]", "sum(v$)"].iter().filter(|_| has_vector));
        let mut states = Vec::new();
        for name in ["a", "b"] {
            let first = expression(rng, &outer, 1);
            states.push((name, first, (rng.u8(..6) > 0).then(|| expression(rng, &leaves, 3))));
        }
        if has_vector {
            let form =
                rng.choice(["v$ * X", "[v$[1], X, v$[0]]", "sin(v$ + X)", "cumsum(v$) / 3 + X"]).unwrap();
            states.push((
                "v",
                "[1, outer, -2]".into(),
                Some(form.replace('X', &expression(rng, &leaves, 1))),
            ));
        }
        let condition = (!has_vector && rng.bool()).then(|| format!("{} < 2", expression(rng, &leaves, 1)));
        let collected = (condition.is_none() && rng.bool()).then(|| expression(rng, &leaves, 2));
        Self {
            first: rng.i32(-3..4),
            steps: rng.choice([1, 2, 5, 19]).unwrap(),
            states,
            condition,
            collected,
        }
    }

    fn text(&self, body: &str, suffix: &str) -> Program {
        let states = self.states.iter().map(|(name, ..)| match *name {
            "v" => format!("v_out = dot(v{suffix}, [1, 2, 3])"),
            _ => format!("{name}_out = {name}{suffix}"),
        });
        let path = self.collected.iter().map(|_| "total = sum(path), top = max(cumsum(path))".to_owned());
        program(&format!(
            "fn scaled(x, y) = x * y / 3\ninput i: scalar\nouter = cos(i)\n{body}output t_out = t{suffix}, {}",
            Vec::from_iter(states.chain(path)).join(", ")
        ))
    }

    fn as_loop(&self) -> Program {
        let firsts = Vec::from_iter(self.states.iter().map(|(name, first, _)| format!("{name} = {first}")));
        let mut text =
            format!("loop t in {}..{} with {}", self.first, self.first + self.steps, firsts.join(", "));
        text.extend(self.condition.iter().map(|condition| format!(" while {condition}")));
        text += " {\n";
        text.extend(
            self.states
                .iter()
                .filter_map(|(name, _, next)| Some(format!("next {name} = {}\n", next.as_ref()?))),
        );
        text.extend(self.collected.iter().map(|value| format!("collect path = {value}\n")));
        self.text(&(text + "}\n").replace('$', ""), "")
    }

    fn written_out(&self) -> Program {
        let mut text = format!("t_0 = {}\ngoes_on_0 = true\n", self.first);
        text.extend(self.states.iter().map(|(name, first, _)| format!("{name}_0 = {first}\n")));
        for k in 0..self.steps {
            let mut step = String::new();
            let changes =
                self.states.iter().map(|(name, _, next)| (*name, next.clone().unwrap_or(format!("{name}$"))));
            step.extend(
                self.condition.iter().map(|test| format!("goes_on_# = if(goes_on$, {test}, false)\n")),
            );
            for (name, next) in changes.chain([("t", "t$ + 1".into())]) {
                step += &match self.condition {
                    Some(_) => format!("{name}_# = if(goes_on_#, {next}, {name}$)\n"),
                    None => format!("{name}_# = {next}\n"),
                };
            }
            step.extend(self.collected.iter().map(|value| format!("path$ = {value}\n")));
            text += &step.replace('$', &format!("_{k}")).replace('#', &(k + 1).to_string());
        }
        let items = Vec::from_iter((0..self.steps).map(|k| format!("path_{k}"))).join(", ");
        text.extend(self.collected.iter().map(|_| format!("path = [{items}]\n")));
        self.text(&text, &format!("_{}", self.steps))
    }
}

fn random_loops_equal_their_steps(device: &DeviceWorker) {
    let workers = Worker::cpus_and(device);
    for seed in 0..60 {
        let model = Model::random(&mut Rng::with_seed(seed));
        let [looping, written_out] = [model.as_loop(), model.written_out()];
        check_batch(&workers, &looping, &written_out, 37);
        // Single runs take another way through a loop than batches do.
        check_batch(&workers[..1], &written_out, &looping, 5);

        let stored = Program::from_json(&looping.to_json()).unwrap();
        assert_eq!(stored.fingerprint(), looping.fingerprint());
        check_batch(&workers[..1], &program(&looping.to_text()), &stored, 5);
    }
}
