//! The build script's decision, apart from its environment so that tests can reach it.

/// For Thumb targets, each of the first four runs wherever the next one does.
pub const BACKENDS: [&str; 5] = ["portable", "thumb", "arm_dsp", "helium", "riscv"];

const HELIUM_CPUS: [&str; 3] = ["cortex-m52", "cortex-m55", "cortex-m85"];
/// The other Armv8-M cores that have the DSP extension. Their triple does not say so.
const DSP_CPUS: [&str; 3] = ["cortex-m33", "cortex-m35p", "star-mc1"];

/// The back end for `target`, given rustc's flags separated by `\x1f` and the one that a feature asks for.
pub fn backend(target: &str, flags: &str, forced: Option<&'static str>) -> &'static str {
    let best = best_backend(target, flags);
    // Features are unified across a build, so one that cannot run on this target is ignored.
    let rank = |name| BACKENDS[..4].iter().position(|&other| other == name);
    forced
        .filter(|&name| name == "portable" || rank(name).is_some() && rank(name) <= rank(best))
        .unwrap_or(best)
}

fn best_backend(target: &str, flags: &str) -> &'static str {
    let values =
        |option: &'static str| flags.split('\x1f').filter_map(move |flag| Some(flag.split_once(option)?.1));
    let cpu = values("target-cpu=").next_back().unwrap_or_default();
    let has = |feature: &str, by_default: bool| {
        let mut features = values("target-feature=").flat_map(|list| list.split(','));
        features
            .rfind(|given| given.get(1..) == Some(feature))
            .map_or(by_default, |given| given.starts_with('+'))
    };
    let arch = target.split('-').next().unwrap_or_default();
    let has_helium = has("mve", has("mve.fp", false) || HELIUM_CPUS.contains(&cpu));
    match arch {
        "thumbv7em" | "thumbv8m.main"
            if !has(
                "dsp",
                arch == "thumbv7em" || has_helium || [&DSP_CPUS[..], &HELIUM_CPUS].concat().contains(&cpu),
            ) =>
        {
            "thumb"
        }
        "thumbv8m.main" if has_helium => "helium",
        "thumbv7em" | "thumbv8m.main" => "arm_dsp",
        "thumbv6m" | "thumbv7m" | "thumbv8m.base" => "thumb",
        _ if arch.starts_with("riscv32im") || arch == "riscv32gc" => "riscv",
        _ => "portable",
    }
}
