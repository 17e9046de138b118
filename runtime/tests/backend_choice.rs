//! The build script's choice of back end.

#[path = "../build/select.rs"]
mod select;

#[test]
fn follows_the_triple_and_the_cpu() {
    let cases = [
        ("thumbv6m-none-eabi", "", "thumb"),
        ("thumbv7m-none-eabi", "", "thumb"),
        ("thumbv7em-none-eabihf", "", "arm_dsp"),
        ("thumbv7em-none-eabi", "-C\x1ftarget-cpu=cortex-m7", "arm_dsp"),
        ("thumbv8m.main-none-eabihf", "", "thumb"),
        ("thumbv8m.main-none-eabihf", "-Ctarget-cpu=cortex-m33", "arm_dsp"),
        ("thumbv8m.main-none-eabi", "-Ctarget-feature=+fp-armv8d16sp,+dsp", "arm_dsp"),
        ("thumbv8m.main-none-eabi", "-Ctarget-cpu=cortex-m33\x1f-Ctarget-feature=-dsp", "thumb"),
        ("thumbv8m.main-none-eabihf", "-Ctarget-cpu=cortex-m55", "helium"),
        ("thumbv8m.main-none-eabihf", "-Ctarget-cpu=cortex-m85\x1f-Ctarget-feature=-mve", "arm_dsp"),
        ("riscv32imc-unknown-none-elf", "", "riscv"),
        ("riscv32i-unknown-none-elf", "", "portable"),
        ("x86_64-unknown-linux-gnu", "-Ctarget-cpu=native", "portable"),
    ];
    for (target, flags, expected) in cases {
        assert_eq!(select::backend(target, flags, None), expected, "{target} {flags}");
    }
}

#[test]
fn a_feature_overrides_only_where_it_can_run() {
    let m55 = |forced| select::backend("thumbv8m.main-none-eabihf", "-Ctarget-cpu=cortex-m55", Some(forced));
    assert_eq!(["portable", "arm_dsp", "riscv"].map(m55), ["portable", "arm_dsp", "helium"]);
    assert_eq!(select::backend("thumbv6m-none-eabi", "", Some("arm_dsp")), "thumb");
    assert_eq!(select::backend("riscv32imc-unknown-none-elf", "", Some("portable")), "portable");
    assert_eq!(select::backend("x86_64-unknown-linux-gnu", "", Some("arm_dsp")), "portable");
}
