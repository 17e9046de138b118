//! The build script's decision, apart from its environment so that tests can reach it.

pub const BACKENDS: [&str; 2] = ["portable", "arm_dsp"];

/// Armv8-M cores that have the DSP extension. Their triple does not say so.
const DSP_CPUS: [&str; 5] = ["cortex-m33", "cortex-m35p", "cortex-m52", "cortex-m55", "cortex-m85"];

/// The back end for `target`, given rustc's flags separated by `\x1f` and the one that a feature asks for.
pub fn backend(target: &str, flags: &str, forced: Option<&'static str>) -> &'static str {
    // Features are unified across a build, so one that cannot apply to this target is ignored.
    let is_thumb2 = target.starts_with("thumbv7em") || target.starts_with("thumbv8m.main");
    if !is_thumb2 {
        return "portable";
    }
    let values =
        |option: &'static str| flags.split('\x1f').filter_map(move |flag| Some(flag.split_once(option)?.1));
    let cpu_has_dsp = values("target-cpu=").next_back().is_some_and(|cpu| DSP_CPUS.contains(&cpu));
    let features = values("target-feature=").flat_map(|list| list.split(','));
    let asked =
        features.filter_map(|feature| feature.strip_suffix("dsp")).next_back().map(|sign| sign == "+");
    let has_dsp = asked.unwrap_or(target.starts_with("thumbv7em") || cpu_has_dsp);
    forced.unwrap_or(if has_dsp { "arm_dsp" } else { "portable" })
}
