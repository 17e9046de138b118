//! Threads that share the large layers of an invocation.
//!
//! A layer takes tens of microseconds, so workers spin for a while before they sleep, and nothing is
//! allocated or queued. The caller never waits for a worker that has not begun: it takes the share back.
#![cfg_attr(not(hosted), allow(dead_code))]

use core::cell::{Cell, UnsafeCell};
use core::hint::spin_loop;
use core::mem::transmute;
use core::num::NonZeroUsize;
use core::panic::AssertUnwindSafe;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;
use std::boxed::Box;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;
use std::vec::Vec;
use std::{io, panic, vec};

/// How long a worker waits for its next share before it sleeps.
const PATIENCE: Duration = Duration::from_micros(300);
/// Waking a thread takes microseconds, so an invocation does that only after this many multiplications.
const WORK_BEFORE_WAKING: usize = 8 << 20;
/// A share has at least this many multiplications, to outweigh moving its data to another core.
const LEAST_SHARE: usize = 1 << 18;

// The states of a mailbox. Only the worker leaves `RUNNING`, and both sides may leave `POSTED`.
const IDLE: u8 = 0;
const POSTED: u8 = 1;
const RUNNING: u8 = 2;
const PANICKED: u8 = 3;
const CLOSED: u8 = 4;
const ASLEEP: u8 = 5;

/// Does the share with an index, in some scratch memory.
type Job<'a> = &'a (dyn Fn(usize, &mut [u32]) + Sync);

/// On a cache line of its own, since its worker spins on it.
#[repr(align(128))]
struct Mailbox {
    state: AtomicU8,
    job: UnsafeCell<Option<Job<'static>>>,
}

// SAFETY: the caller writes the job only before it posts, and the worker reads it only while it is running.
unsafe impl Sync for Mailbox {}

struct Worker {
    mailbox: Arc<Mailbox>,
    thread: JoinHandle<()>,
}

/// Threads for [`Interpreter::set_threads`](crate::Interpreter::set_threads). Results do not depend on their number.
///
/// Only convolutions and matrix products are shared, and only if they are large enough to gain.
pub struct Threads {
    workers: Vec<Worker>,
    /// The multiplications so far in this invocation. Being a `Cell`, it also keeps callers to one at a time.
    work: Cell<usize>,
}

impl Threads {
    /// The most threads that work on a layer.
    pub const MOST: usize = 16;
    /// The scratch memory of each worker. A layer that needs more runs on the caller alone.
    const SCRATCH_BYTES: usize = 1 << 20;

    /// `count` threads, of which the caller is one. There are no more than the machine has cores, or [`Threads::MOST`].
    pub fn new(count: NonZeroUsize) -> io::Result<Self> {
        let count = thread::available_parallelism().map_or(count, |cores| cores.min(count));
        let mut threads = Self { workers: Vec::new(), work: Cell::new(0) };
        for index in 1..count.get().min(Self::MOST) {
            let mailbox = Arc::new(Mailbox { state: AtomicU8::new(IDLE), job: UnsafeCell::new(None) });
            let (own, scratch) = (Arc::clone(&mailbox), vec![0; Self::SCRATCH_BYTES / 4].into_boxed_slice());
            let thread =
                thread::Builder::new().name("flatling".into()).spawn(move || own.serve(index, scratch))?;
            threads.workers.push(Worker { mailbox, thread });
        }
        Ok(threads)
    }

    /// How many there are, with the caller.
    pub fn count(&self) -> usize {
        self.workers.len() + 1
    }

    pub(crate) fn begin_invocation(&self) {
        self.work.set(0);
    }

    /// How many shares to make of `work` multiplications, if each needs so much scratch memory.
    pub(crate) fn shares_for(&self, work: usize, scratch_bytes: usize) -> usize {
        self.work.set(self.work.get().saturating_add(work));
        let shares =
            if scratch_bytes > Self::SCRATCH_BYTES { 1 } else { (work / LEAST_SHARE).clamp(1, self.count()) };
        let is_awake = |worker: &&Worker| worker.mailbox.state.load(Relaxed) != ASLEEP;
        if self.work.get() >= WORK_BEFORE_WAKING {
            shares
        } else {
            1 + self.workers[..shares - 1].iter().take_while(is_awake).count()
        }
    }

    /// Does `work` on each of `shares`, of which there are at most [`Threads::count`].
    pub(crate) fn for_each<S: Send>(
        &self,
        shares: impl Iterator<Item = S>,
        scratch: &mut [u32],
        work: impl Fn(S, &mut [u32]) + Sync,
    ) {
        let shares: heapless::Vec<_, { Self::MOST }> = shares.map(|share| Mutex::new(Some(share))).collect();
        let job: Job = &|index, scratch| {
            if let Some(share) = shares[index].lock().ok().and_then(|mut share| share.take()) {
                work(share, scratch);
            }
        };
        let workers = &self.workers[..shares.len() - 1];
        for Worker { mailbox, thread } in workers {
            // SAFETY: the worker is not running, and below it is settled before the job's borrows end.
            unsafe { *mailbox.job.get() = Some(transmute::<Job, Job<'static>>(job)) };
            if mailbox.state.swap(POSTED, Release) == ASLEEP {
                thread.thread().unpark();
            }
        }
        let own = panic::catch_unwind(AssertUnwindSafe(|| {
            job(0, scratch);
            for (index, worker) in (1..).zip(workers) {
                if worker.mailbox.take_back() {
                    job(index, scratch);
                }
            }
        }));
        let failures = workers.iter().filter(|worker| !worker.mailbox.settle()).count();
        own.unwrap_or_else(|payload| panic::resume_unwind(payload));
        assert!(failures == 0, "a worker thread panicked");
    }
}

impl Mailbox {
    fn change(&self, from: u8, to: u8) -> bool {
        self.state.compare_exchange(from, to, Acquire, Relaxed).is_ok()
    }

    /// Withdraws the job if the worker has not begun it.
    fn take_back(&self) -> bool {
        self.state.load(Relaxed) == POSTED && self.change(POSTED, IDLE)
    }

    /// Waits until the worker is done with the job. Returns false if it panicked.
    fn settle(&self) -> bool {
        self.take_back();
        let mut turns = 0;
        while self.state.load(Acquire) == RUNNING {
            relax(&mut turns);
        }
        !self.change(PANICKED, IDLE)
    }

    fn serve(&self, index: usize, mut scratch: Box<[u32]>) {
        let (mut since, mut turns) = (Instant::now(), 0);
        loop {
            match self.state.load(Relaxed) {
                CLOSED => return,
                POSTED if self.change(POSTED, RUNNING) => {
                    // SAFETY: the caller leaves the job alone, and its borrows alive, while this one is running.
                    let job = unsafe { *self.job.get() };
                    let result =
                        panic::catch_unwind(AssertUnwindSafe(|| job.map(|job| job(index, &mut scratch))));
                    self.state.store(if result.is_ok() { IDLE } else { PANICKED }, Release);
                    since = Instant::now();
                }
                ASLEEP => {
                    thread::park();
                    since = Instant::now();
                }
                _ if relax(&mut turns) && since.elapsed() > PATIENCE => _ = self.change(IDLE, ASLEEP),
                _ => {}
            }
        }
    }
}

/// One turn of a wait. Now and then it lets another thread have the core, and returns true.
fn relax(turns: &mut u32) -> bool {
    *turns = turns.wrapping_add(1);
    let yields = turns.is_multiple_of(1024);
    if yields {
        thread::yield_now()
    } else {
        spin_loop()
    }
    yields
}

impl Drop for Threads {
    fn drop(&mut self) {
        for Worker { mailbox, thread } in self.workers.drain(..) {
            mailbox.state.store(CLOSED, Release);
            thread.thread().unpark();
            // A worker catches its own panics, so joining cannot fail.
            _ = thread.join();
        }
    }
}
