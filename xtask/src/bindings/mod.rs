//! Builds the bindings, and runs their tests as their users' programs run.

mod firmware;
mod overhead;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use object::{Object, ObjectSegment};
use xtask::setup::{self, Packages};
use xtask::{cargo, root, run};

#[derive(clap::Args)]
pub struct Arguments {
    /// The bindings to test [default: all]
    only: Vec<Binding>,
    /// Also measure what each binding adds to an invocation of this model, and fail at 5%
    #[arg(long, value_name = "MODEL", conflicts_with = "debug")]
    time: Option<PathBuf>,
    #[command(flatten)]
    profile: Profile,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Profile {
    /// Build without optimization, which is much quicker, and check no size
    #[arg(long)]
    debug: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Binding {
    C,
    Kotlin,
    Python,
    Firmware,
}

const ANDROID_PAGE: u64 = 16 << 10;

/// Those of MobileNet and the like, and of the tests' models.
const SOME_OPERATORS: &str = "CONV_2D,DEPTHWISE_CONV_2D,FULLY_CONNECTED,ADD,MUL,MAX_POOL_2D,AVERAGE_POOL_2D,PAD,\
    SOFTMAX,RESHAPE,SHAPE,STRIDED_SLICE,PACK,CALL_ONCE,VAR_HANDLE,READ_VARIABLE,ASSIGN_VARIABLE";

/// Where cargo's products are, and where the tests' own go.
pub struct Folders {
    pub built: PathBuf,
    pub work: PathBuf,
}

impl Folders {
    /// Builds the command line and the bindings.
    pub fn build(Profile { debug }: Profile) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "this task needs Linux");
        eprintln!("building the bindings");
        build(debug, "")?;
        let built = root().join("target").join(if debug { "debug" } else { "release" });
        let work = root().join("target/bindings");
        // The package is laid out as its wheel has it. Maturin would build everything a second time.
        _ = fs::remove_dir_all(work.join("flatling"));
        fs::create_dir_all(&work)?;
        run(in_root("cp").args(["-r", "bindings/python/flatling"]).arg(&work))?;
        fs::copy(built.join("libflatling_python.so"), work.join("flatling/_native.abi3.so"))?;
        Ok(Self { built, work })
    }

    /// Lets `command` import the Python package, and reuse what `flatling c-library` has built before.
    pub fn share<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("PYTHONPATH", &self.work).env("FLATLING_CACHE", &self.work)
    }
}

/// Builds everything with one command, so that all share one build of the runtime and of the converter.
fn build(debug: bool, operators: &str) -> Result<()> {
    let packages = ["flatling", "flatling-c", "flatling-android", "flatling-python"];
    let mut cargo = cargo(".");
    cargo.args(["build", "--locked", "--quiet"]).args(packages.map(|name| format!("--package={name}")));
    // With those features, the tests have built most of it already.
    cargo.arg(if debug { "--package=shared-features" } else { "--release" });
    run(cargo.env("FLATLING_OPERATORS", operators))
}

pub fn main(arguments: &Arguments) -> Result<()> {
    let folders = Folders::build(arguments.profile)?;
    for &binding in if arguments.only.is_empty() { Binding::value_variants() } else { &arguments.only } {
        let timer = match binding {
            Binding::C => c(&folders, arguments.profile)?,
            Binding::Kotlin => kotlin(&folders)?,
            Binding::Python => python(&folders)?,
            Binding::Firmware => {
                firmware::test(&folders)?;
                continue;
            }
        };
        if let Some(model) = &arguments.time {
            overhead::check(&format!("{binding:?}"), timer, model, &folders.work)?;
        }
    }
    Ok(())
}

fn in_root(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(root());
    command
}

// Each of the next three runs a binding's tests, and returns its program for timing models.

fn c(Folders { built, work }: &Folders, Profile { debug }: Profile) -> Result<Command> {
    Packages::VALGRIND.provide("valgrind")?;
    let compile = |name: &str| {
        let mut cc = in_root("cc");
        cc.args(["-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "-Ibindings/c/include"]);
        cc.arg(format!("bindings/c/tests/{name}.c")).arg("-o").arg(work.join(name));
        cc
    };
    // The whole library comes last, so that it is the one left in cargo's folder.
    for (kind, operators, most_bytes) in [("some", SOME_OPERATORS, 1_900_000), ("all", "", 3_400_000)] {
        build(debug, operators)?;
        // Programs get the library by swapping a file, so the tests do too.
        let library = work.join("libtensorflowlite_c.so");
        run(in_root("strip").arg(built.join("libflatling_c.so")).arg("-o").arg(&library))?;
        require_large_pages(&library)?;
        let size = fs::metadata(&library)?.len();
        println!("C: with {kind} operators, the stripped library has {size} bytes");
        ensure!(debug || size < most_bytes, "that is {most_bytes} or more");
        run(compile("api").arg("-L").arg(work).args(["-ltensorflowlite_c", "-Wl,-rpath,$ORIGIN"]))?;
        let strictly = ["--quiet", "--fair-sched=yes", "--leak-check=full", "--error-exitcode=1"];
        run(in_root("valgrind").args(strictly).arg(work.join("api")))?;
    }
    run(compile("timer").arg(built.join("libflatling_c.a")).args(["-lm", "-ldl"]))?;
    Ok(in_root(work.join("timer")))
}

fn kotlin(Folders { built, work }: &Folders) -> Result<Command> {
    require_large_pages(&built.join("libflatling_jni.so"))?;
    let (jar, sources) = (
        work.join("tests.jar"),
        ["kotlin", "example", "tests"].map(|name| root().join("bindings/android").join(name)),
    );
    // The compiler is done before the JVM's best optimizer would pay.
    let quickly = ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"];
    run(setup::kotlin_compiler()?.args(quickly).args(sources).args(["-include-runtime", "-d"]).arg(&jar))?;
    let java = |arguments: &[&str]| {
        let mut java = in_root("java");
        java.arg(format!("-Djava.library.path={}", built.display())).arg("-cp").arg(&jar).args(arguments);
        java
    };
    run(&mut java(&["-Xcheck:jni", "TestsKt"]))?;
    Ok(java(&["TimerKt"]))
}

fn python(folders: &Folders) -> Result<Command> {
    let interpreter = setup::python(&["numpy", "pytest"])?;
    let python = |arguments: &[&str]| {
        let mut python = in_root(&interpreter);
        folders.share(&mut python).args(arguments);
        python
    };
    run(&mut python(&["-m", "pytest", "--quiet", "-p", "no:cacheprovider", "bindings/python/tests"]))?;
    Ok(python(&["bindings/python/tests/timer.py"]))
}

fn require_large_pages(library: &Path) -> Result<()> {
    let bytes = fs::read(library)?;
    let fits = object::File::parse(&*bytes)?.segments().all(|segment| segment.align() >= ANDROID_PAGE);
    ensure!(fits, "{} is not aligned for pages of 16 KB", library.display());
    Ok(())
}
