//! LLVM's syntax for flags: one dash or two, a value after `=` or in the next word, and `=false` on a switch.

use std::ffi::OsString;

use clap::builder::{BoolishValueParser, Str};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches};

use crate::flags::{Flags, IDLE_SETTINGS, IDLE_SWITCHES, REFUSED_SETTINGS, REFUSED_SWITCHES};

pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Flags, clap::Error> {
    let mut command = command();
    let words = with_two_dashes(&command, words);
    let matches = command.try_get_matches_from_mut(words)?;
    match refusal(&matches) {
        Some(message) => Err(clap::Error::raw(ErrorKind::ArgumentConflict, message)),
        None => Flags::from_arg_matches(&matches),
    }
}

fn command() -> Command {
    let hidden = |name: &'static str| Arg::new(name).long(name).hide(true);
    let switches = IDLE_SWITCHES.iter().copied().chain(REFUSED_SWITCHES.iter().map(|flag| flag.0));
    let settings = IDLE_SETTINGS.iter().copied().chain(REFUSED_SETTINGS.iter().map(|flag| flag.0));
    let command = Flags::command()
        .args(switches.map(|name| hidden(name).action(ArgAction::SetTrue)))
        .args(settings.map(hidden))
        .args_override_self(true);
    command.mut_args(|argument| match argument.get_action() {
        ArgAction::SetTrue => {
            let default = argument.get_default_values().first().cloned().unwrap_or(Str::from("false").into());
            let switch = argument.action(ArgAction::Set).value_parser(BoolishValueParser::new());
            let switch = switch.num_args(0..=1).require_equals(true).default_missing_value("true");
            switch.default_value(default).value_name("BOOL").hide_possible_values(true)
        }
        _ => argument,
    })
}

/// The same command line with each flag as `--name` or `--name=value`.
fn with_two_dashes(command: &Command, mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let takes_value = |name: &str| {
        let mut known = command.get_arguments();
        known.any(|argument| argument.get_long() == Some(name) && !argument.is_require_equals_set())
    };
    let mut spelled = Vec::from_iter(words.next());
    while let Some(word) = words.next() {
        let bytes = word.as_encoded_bytes();
        if bytes == b"--" {
            spelled.extend([word].into_iter().chain(words));
            break;
        }
        let is_short = bytes.starts_with(b"-") && !bytes.starts_with(b"--") && !matches!(bytes, b"-" | b"-h");
        let mut flag = OsString::from(if is_short { "-" } else { "" });
        flag.push(&word);
        // A value may start with a dash, as in `-tf-input-shapes -1,4`.
        if flag.to_str().and_then(|flag| flag.strip_prefix("--")).is_some_and(takes_value) {
            flag.extend(words.next().into_iter().flat_map(|value| ["=".into(), value]));
        }
        spelled.push(flag);
    }
    spelled
}

fn refusal(matches: &ArgMatches) -> Option<String> {
    let switches = REFUSED_SWITCHES.iter().filter(|(name, _)| matches.get_flag(name));
    let (name, reason) =
        switches.chain(REFUSED_SETTINGS.iter().filter(|(name, _)| matches.contains_id(name))).next()?;
    Some(format!("-{name} is not supported: {reason}\n"))
}
