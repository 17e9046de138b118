//! The little that the firmware needs from its board. Text goes to the debugger, through semihosting.
#![no_std]

use core::mem::MaybeUninit;

#[cfg(target_arch = "arm")]
pub use cortex_m_rt::entry;
#[cfg(target_arch = "riscv32")]
pub use riscv_rt::entry;
use semihosting::io::Write;
pub use semihosting::process::exit;

/// Prints text. Unlike `println!`, this and its siblings link no formatting code.
pub fn print(text: &str) {
    print_bytes(text.as_bytes());
}

fn print_bytes(bytes: &[u8]) {
    if let Ok(mut console) = semihosting::io::stdout() {
        let _ = console.write_all(bytes);
    }
}

/// Prints a line with a name and a number.
pub fn print_figure(name: &str, value: u32) {
    print(name);
    print(" ");
    print_number(value);
    print("\n");
}

/// Prints a number in decimal.
pub fn print_number(value: u32) {
    if value >= 10 {
        print_number(value / 10);
    }
    print_bytes(&[b'0' + (value % 10) as u8]);
}

/// Prints two hexadecimal digits for each byte.
pub fn print_hex(bytes: &[u8]) {
    for byte in bytes {
        print_bytes(&[byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
}

/// Counts SysTick's ticks on Arm, and instructions on RISC-V.
pub struct Stopwatch {
    last: u32,
}

impl Stopwatch {
    /// The counter is at least this wide, so a lap must be shorter.
    const MASK: u32 = if cfg!(target_arch = "arm") { 0x00ff_ffff } else { u32::MAX };

    /// Starts counting.
    pub fn start() -> Self {
        #[cfg(target_arch = "arm")]
        {
            // SAFETY: nothing else uses SysTick.
            let mut timer = unsafe { cortex_m::Peripherals::steal() }.SYST;
            timer.set_clock_source(cortex_m::peripheral::syst::SystClkSource::Core);
            timer.set_reload(Self::MASK);
            timer.clear_current();
            timer.enable_counter();
        }
        Self { last: Self::now() }
    }

    fn now() -> u32 {
        #[cfg(target_arch = "arm")]
        return cortex_m::peripheral::SYST::get_current().wrapping_neg();
        #[cfg(target_arch = "riscv32")]
        return riscv::register::minstret::read() as u32;
    }

    /// The count since the last lap.
    pub fn lap(&mut self) -> u32 {
        let last = core::mem::replace(&mut self.last, Self::now());
        self.last.wrapping_sub(last) & Self::MASK
    }
}

/// Runs `work`, and returns how many bytes of stack it used, up to `WORDS` words.
#[inline(always)]
pub fn stack_use<const WORDS: usize>(work: &mut dyn FnMut()) -> usize {
    const PAINT: u32 = 0xa55a_c33c;

    /// Paints the stack below the caller's frame, or counts the words of paint that are left there.
    #[inline(never)]
    fn visit<const WORDS: usize>(paint: bool) -> usize {
        let mut area = MaybeUninit::<[u32; WORDS]>::uninit();
        let area = core::hint::black_box(area.as_mut_ptr().cast::<u32>());
        // SAFETY: the words are this frame's. Volatile accesses see what the memory holds.
        (0..WORDS)
            .take_while(|&index| unsafe {
                if paint {
                    area.add(index).write_volatile(PAINT);
                }
                area.add(index).read_volatile() == PAINT
            })
            .count()
    }

    visit::<WORDS>(true);
    core::hint::black_box(work)();
    (WORDS - visit::<WORDS>(false)) * size_of::<u32>()
}
