//! Checks `.cases` files on this machine's best back end, which must be the one named: `check-cases BACKEND FOLDER...`.
//!
//! It needs only the runtime, so it is quick to build for another machine.

use std::error::Error;
use std::{env, fs};

use flatling_runtime::{Backend, Threads};

fn main() -> Result<(), Box<dyn Error>> {
    let (mut arguments, backend) = (env::args().skip(1), Backend::native());
    assert_eq!(arguments.next().as_deref(), Some(backend.name()), "another back end was chosen");
    let (threads, mut count) = (&mut Threads::new(3.try_into()?)?, 0);
    for folder in arguments {
        let before = count;
        for entry in fs::read_dir(&folder)? {
            for case in flatling_cases::parse(&fs::read(entry?.path())?) {
                case.check_hosted(backend, threads).map_err(|failure| format!("{}: {failure}", case.name))?;
                count += 1;
            }
        }
        assert!(count > before, "{folder} has no cases");
    }
    println!("{count} cases hold on {backend}");
    Ok(())
}
