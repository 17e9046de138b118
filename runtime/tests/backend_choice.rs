//! The build script's choice of back end.

#[path = "../build/select.rs"]
mod select;

#[test]
fn follows_the_triple_and_the_cpu() {
    let cases = [
        ("thumbv7em-none-eabihf", "", "arm_dsp"),
        ("thumbv7em-none-eabi", "-C\x1ftarget-cpu=cortex-m7", "arm_dsp"),
        ("thumbv8m.main-none-eabihf", "", "portable"),
        ("thumbv8m.main-none-eabihf", "-Ctarget-cpu=cortex-m33", "arm_dsp"),
        ("thumbv8m.main-none-eabi", "-Ctarget-feature=+fp-armv8d16sp,+dsp", "arm_dsp"),
        ("thumbv8m.main-none-eabi", "-Ctarget-cpu=cortex-m33\x1f-Ctarget-feature=-dsp", "portable"),
        ("x86_64-unknown-linux-gnu", "-Ctarget-cpu=native", "portable"),
    ];
    for (target, flags, expected) in cases {
        assert_eq!(select::backend(target, flags, None), expected, "{target} {flags}");
        assert!(select::BACKENDS.contains(&expected));
    }
}

#[test]
fn a_feature_overrides_only_where_it_can_run() {
    assert_eq!(select::backend("thumbv7em-none-eabihf", "", Some("portable")), "portable");
    assert_eq!(select::backend("thumbv8m.main-none-eabi", "", Some("arm_dsp")), "arm_dsp");
    assert_eq!(select::backend("x86_64-unknown-linux-gnu", "", Some("arm_dsp")), "portable");
}
