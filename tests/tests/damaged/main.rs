//! A damaged model, source or file of samples gives a result or an error, never a panic.
//!
//! `FLATLING_MUTANTS` sets how long the search is. For each place that panics, the smallest input is saved.

mod exercise;
mod mutate;
mod sources;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, fs, panic};

use exercise::{exercise, exercise_as};
use prost::Message;

thread_local! {
    /// The place and message of this thread's last panic.
    static LAST_PANIC: RefCell<(String, String)> = RefCell::default();
}

/// What became of the models that were tried.
#[derive(Default)]
struct Tally {
    ran: usize,
    refused: usize,
    /// For each place: the message, and the name and bytes of the smallest model.
    panics: BTreeMap<String, (String, String, Vec<u8>)>,
}

impl Tally {
    fn try_model(&mut self, name: &str, model: &[u8]) {
        self.attempt(&format!("{name}.tflite"), model, || exercise(model));
    }

    /// Does `work`, which the file `name` with the bytes `model` would repeat.
    fn attempt<E: Display>(
        &mut self,
        name: &str,
        model: &[u8],
        work: impl FnOnce() -> Result<(), E> + panic::UnwindSafe,
    ) {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let print = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                let place = panic.location().map(ToString::to_string).unwrap_or_default();
                if place.contains(file!()) {
                    print(panic);
                }
                LAST_PANIC.set((place, panic.payload_as_str().unwrap_or_default().into()));
            }));
        });
        let outcome = panic::catch_unwind(|| work().map_err(|error| error.to_string()));
        match outcome {
            Ok(Ok(())) => self.ran += 1,
            Ok(Err(message)) => {
                assert!(!message.contains("a fault in flatling"), "{name}: {message}");
                self.refused += 1;
            }
            Err(_) => {
                let (place, message) = LAST_PANIC.take();
                if self.panics.get(&place).is_none_or(|(.., smallest)| model.len() < smallest.len()) {
                    self.panics.insert(place, (message, name.into(), model.into()));
                }
            }
        }
    }

    fn assert_no_panics(&self) {
        let mut report = String::new();
        for (place, (message, name, model)) in &self.panics {
            let saved = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
            fs::write(&saved, model).unwrap();
            report += &format!("{place}: {message}: {}\n", saved.display());
        }
        assert!(report.is_empty(), "{} places panic:\n{report}", self.panics.len());
    }
}

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(flatling_tests::fixture(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn mutants() -> usize {
    env::var("FLATLING_MUTANTS").map_or(40, |count| count.parse().unwrap())
}

#[test]
fn mutants_never_panic() {
    let mut tally = Tally::default();
    for path in files("operators", "cases") {
        for (position, case) in flatling_cases::parse(&fs::read(path).unwrap()).enumerate() {
            let mut random = fastrand::Rng::with_seed(position as u64);
            for number in 0..mutants() {
                let mut model = case.model.to_vec();
                for _ in 0..random.choice([1, 1, 2, 2, 3, 5]).unwrap() {
                    mutate::mutate(&mut model, &mut random);
                }
                tally.try_model(&format!("{}.{number}", case.name), &model);
            }
        }
    }
    tally.assert_no_panics();
    let Tally { ran, refused, .. } = tally;
    println!("{ran} mutants ran, and {refused} were refused");
    assert!(ran > refused / 10 && refused > ran / 10, "the damage is too light or too heavy");
}

#[test]
fn damaged_sources_never_panic() {
    let (mut tally, mut random) = (Tally::default(), fastrand::Rng::with_seed(mutants() as u64));
    for (kind, seeds) in sources::seeds(&flatling_tests::fixture("")) {
        // A kind whose files are small gets more tries in the same time.
        let size = seeds.iter().map(Message::encoded_len).sum::<usize>() / seeds.len();
        let (tries, before) = (mutants() * (10_000 / size).clamp(1, 8), (tally.ran, tally.refused));
        for number in 0..tries {
            let mut source = random.choice(&seeds).unwrap().clone();
            source.damage(random.choice(&seeds).unwrap(), &mut random);
            tally.attempt(&format!("{kind}.{number}.source"), &source.encode_to_vec(), || source.exercise());
        }
        let (ran, refused) = (tally.ran - before.0, tally.refused - before.1);
        println!("{kind}: {ran} mutants were read, and {refused} were refused");
        assert!(ran > 0 && refused > 0, "the damage to {kind} is too light or too heavy");
    }
    tally.assert_no_panics();
}

#[test]
fn extreme_models_neither_panic_nor_hang() {
    let mut tally = Tally::default();
    for path in files("damaged", "tflite") {
        let (name, model) = (path.file_name().unwrap().to_str().unwrap(), fs::read(&path).unwrap());
        (0..4).for_each(|seed| tally.attempt(name, &model, || exercise_as(&model, seed)));
    }
    for path in files("damaged", "source") {
        let (name, bytes) = (path.file_name().unwrap().to_str().unwrap(), fs::read(&path).unwrap());
        tally.attempt(name, &bytes, || sources::Source::decode(&bytes[..]).unwrap().exercise());
    }
    tally.assert_no_panics();
    assert!(tally.ran + tally.refused > 0);
}
