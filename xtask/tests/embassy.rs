//! The example in which two models share a scratch arena.

use xtask::board::{Board, Core};
use xtask::firmware::Build;

#[test]
fn two_models_take_turns_while_another_task_runs() {
    let folder = tempfile::tempdir().unwrap();
    let elf = folder.path().join("firmware.elf");
    Build { folder: "examples/embassy", program: "two_models", ..Build::digits(Core::M4) }
        .write(&elf)
        .unwrap();
    let printed = Board::of(Core::M4).run(&elf).unwrap();

    // The window fills only if its state outlasts the other model's turns.
    assert_eq!(
        printed.all("amplitude").collect::<Vec<_>>(),
        ["0.25", "0.50", "0.75", "1.00", "1.00", "1.00"]
    );
    let kinds: Vec<_> = printed.0.lines().take(12).map(|line| line.starts_with("digit")).collect();
    assert!(kinds.windows(2).all(|pair| pair[0] != pair[1]), "{}", printed.0);
    for line in printed.all("digit") {
        let numbers: Vec<u32> = line.split(' ').filter_map(|word| word.parse().ok()).collect();
        assert!(matches!(numbers[..], [label, digit, beats] if label == digit && beats > 1), "{line}");
    }
}
