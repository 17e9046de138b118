//! Follows the pages in docs/guides as a reader does, each in an empty folder outside the checkout.
//!
//! | Block | What happens |
//! | --- | --- |
//! | `sh` | It runs. |
//! | `sh setup` | Nothing: the task provides the tools itself. |
//! | `sh makes=A,B` | It runs with `--frameworks`. Otherwise A and B come from `examples/guides/NAME/saved`. |
//! | `text` | Its lines are among those that the last commands printed, if they ran. |
//! | `text frameworks` | The same, but only with `--frameworks`. |
//! | any other | It is written to the file that the text before it names last. |

mod page;
mod snippets;

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use page::Block;
use xtask::board::{Board, Core};
use xtask::setup::{self, Packages};
use xtask::{read, root};

use crate::bindings::{Folders, Profile};

const GUIDES: [&str; 3] = ["sensor", "keywords", "images"];

#[derive(clap::Args)]
pub struct Arguments {
    /// The guides to follow [default: all, and the firmware snippets of the other pages are compiled]
    #[arg(value_parser = GUIDES)]
    only: Vec<String>,
    /// Run the steps that need Keras or PyTorch too, with this Python, which has what the guide installs
    #[arg(long, value_name = "PYTHON")]
    frameworks: Option<PathBuf>,
    /// Keep each guide's folder, which has the files to put in examples/guides after a change to its model
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    profile: Profile,
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let folders = Folders::build(arguments.profile)?;
    Packages::ARM_GCC.provide("arm-none-eabi-gcc")?;
    Board::of(Core::M4).install()?;
    let python = match &arguments.frameworks {
        Some(python) => path::absolute(python)?,
        None => setup::python(&["numpy", "pillow"])?,
    };
    let has_frameworks = arguments.frameworks.is_some();
    for name in GUIDES {
        if arguments.only.is_empty() || arguments.only.iter().any(|only| only == name) {
            let (start, folder) =
                (Instant::now(), tempfile::Builder::new().disable_cleanup(arguments.keep).tempdir()?);
            let reader =
                Reader { name, folder: folder.path(), folders: &folders, python: &python, has_frameworks };
            if let Err(error) = reader.follow() {
                bail!("{error:#}\nthe files are in {}", folder.keep().display());
            }
            println!("{name}: as the guide says, in {:.0?}", start.elapsed());
            if arguments.keep {
                println!("the files are in {}", folder.path().display());
            }
        }
    }
    if arguments.only.is_empty() { snippets::compile() } else { Ok(()) }
}

struct Reader<'a> {
    name: &'a str,
    folder: &'a Path,
    folders: &'a Folders,
    python: &'a Path,
    has_frameworks: bool,
}

impl Reader<'_> {
    fn follow(&self) -> Result<()> {
        // A new crate then gets the versions that the example's firmware has built already.
        fs::copy(root().join("no_std_example/Cargo.lock"), self.folder.join("Cargo.lock"))?;
        let path = format!("docs/guides/{}.md", self.name);
        let mut printed = None;
        for block in page::blocks(&fs::read_to_string(root().join(&path))?) {
            self.take(&block, &mut printed).with_context(|| format!("{path}:{}", block.line))?;
        }
        Ok(())
    }

    fn take(&self, block: &Block, printed: &mut Option<String>) -> Result<()> {
        match (block.language, block.note, block.note.strip_prefix("makes=")) {
            ("sh", "setup", _) => *printed = None,
            ("sh", _, Some(files)) if !self.has_frameworks => {
                let saved = root().join("examples/guides").join(self.name).join("saved");
                read(
                    Command::new("cp").current_dir(saved).arg("-r").args(files.split(',')).arg(self.folder),
                )?;
                *printed = None;
            }
            ("sh", "", _) | ("sh", _, Some(_)) => *printed = Some(self.run(block.body)?),
            ("text", "frameworks", _) if !self.has_frameworks => {}
            ("text", "" | "frameworks", _) => {
                let missing =
                    printed.as_ref().and_then(|all| Some((page::first_missing(block.body, all)?, all)));
                if let Some((line, all)) = missing {
                    bail!("the page shows\n{line}\nbut the commands printed\n{all}");
                }
            }
            (_, "", _) => {
                let file = self.folder.join(block.name.context("the text before the block names no file")?);
                file.parent().map(fs::create_dir_all).transpose()?;
                fs::write(file, block.body)?;
            }
            (_, note, _) => bail!("'{note}' means nothing here"),
        }
        Ok(())
    }

    /// What `commands` print, with their messages.
    fn run(&self, commands: &str) -> Result<String> {
        let mut bash = Command::new("bash");
        setup::provide_target(&mut bash, Core::M4.target())?;
        let commands = commands.replace("$FLATLING/target/release", "$BUILT");
        let script = format!("exec 2>&1\nPATH=$BUILT:$PATH\npython() {{ \"$PYTHON\" \"$@\"; }}\n{commands}");
        self.folders.share(&mut bash).args(["-euo", "pipefail", "-c", &script]).current_dir(self.folder);
        bash.env("FLATLING", root()).env("BUILT", &self.folders.built).env("PYTHON", self.python);
        // With the example's flags and folder, its build of the runtime serves here too.
        bash.env("CARGO_TARGET_THUMBV7EM_NONE_EABIHF_RUSTFLAGS", "-Csymbol-mangling-version=v0");
        bash.env("CARGO_TARGET_DIR", root().join("target/firmware"));
        bash.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        let output = bash.stdin(Stdio::null()).output()?;
        let printed = String::from_utf8(output.stdout)?;
        ensure!(output.status.success(), "the commands failed:\n{printed}");
        if self.has_frameworks {
            // Whoever trains anew needs the new figures for the page.
            print!("{printed}");
        }
        Ok(printed)
    }
}
