//! The fixtures as sources to damage.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;

use flatling_converter::data::{Array, to_npz};
use image::{DynamicImage, ImageFormat, RgbImage};
use serde_json::Value;

use super::{File, Source};

type Files = BTreeMap<String, Vec<u8>>;

const TABLES: [&str; 3] = [
    "time,ax,ay,label\n0,1.5,-2e1,up\n1,3,4,down\n2,5,6,up\n3,7,8,up\n",
    "Log 7\n\n# note\nt;x;y\ns;g;g\n0;1,5;1.234,5\n1;2;3\n2;\"4\";5\n",
    ",0,1,2,3\n0,1.0,2.0,3.0,4.0\n1,5.0,6.0,7.0,8.0\n",
];

/// Six frames of two channels, in 16 bits at 8 kHz.
const RECORDING: &[u8] = b"RIFF\x3c\0\0\0WAVEfmt \x10\0\0\0\x01\0\x02\0\x40\x1f\0\0\0\x7d\0\0\x04\0\x10\0\
                           data\x18\0\0\0any 24 bytes are a sound";

fn unzip(bytes: &[u8]) -> Files {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let len = archive.len();
    let read = |index| {
        let (mut member, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        member.read_to_end(&mut bytes).unwrap();
        (member.name().unwrap().into_owned(), bytes)
    };
    (0..len).map(read).collect()
}

fn source<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Source {
    let files = files.into_iter().map(|(name, bytes)| File { name: name.into(), bytes: bytes.into() });
    Source { files: files.collect(), outputs: Vec::new() }
}

/// The models that an archive's `cases.json` expects to convert.
fn recorded(files: &Files, suffix: &str) -> Vec<Source> {
    let cases: BTreeMap<String, Value> = serde_json::from_slice(&files["cases.json"]).unwrap();
    let of_case = |(name, checks): (String, Value)| {
        let path = checks["source"].as_str().map_or(format!("{name}.{suffix}"), String::from);
        let (first, stem) = (format!("model.{suffix}"), path.strip_suffix("meta"));
        let start = stem.map_or(format!("{path}/"), String::from);
        let parts = files.iter().filter_map(|(name, bytes)| Some((name.strip_prefix(&start)?, &bytes[..])));
        let mut source = match files.get(&path) {
            Some(bytes) if stem.is_none() => source([(&*first, &bytes[..])]),
            _ => source(parts),
        };
        if stem.is_some() {
            source.files.iter_mut().for_each(|file| file.name.insert_str(0, "model."));
            source.files.reverse();
        }
        source.outputs = serde_json::from_value(checks["outputs"].clone()).unwrap_or_default();
        checks["errors"].is_null().then_some(source)
    };
    cases.into_iter().filter_map(of_case).collect()
}

/// One picture, in each way of storing its pixels.
fn images() -> [Source; 6] {
    let picture = DynamicImage::from(RgbImage::from_fn(11, 9, |x, y| [23 * x as u8, 28 * y as u8, 9].into()));
    let (grey, translucent) = (picture.grayscale(), picture.to_rgba16().into());
    let (png, jpeg) = ("data.png", "data.jpg");
    let grey_and_alpha = picture.to_luma_alpha8().into();
    [
        (png, &picture),
        (png, &grey),
        (png, &translucent),
        (png, &grey_and_alpha),
        (jpeg, &picture),
        (jpeg, &grey),
    ]
    .map(|(name, image)| {
        let mut file = Cursor::new(Vec::new());
        image.write_to(&mut file, ImageFormat::from_path(name).unwrap()).unwrap();
        source([(name, &file.get_ref()[..])])
    })
}

/// Sound sources of every kind, by their kind.
pub fn seeds(fixtures: &Path) -> BTreeMap<String, Vec<Source>> {
    let archive = |name| unzip(&fs::read(fixtures.join(name)).unwrap());
    let mut all = recorded(&archive("onnx/cases.zip"), "onnx");
    all.extend(recorded(&archive("tensorflow/operators.zip"), "pb"));
    all.extend(recorded(&archive("tensorflow/models.zip"), "pb"));
    for (name, bytes) in archive("keras/keras2.zip").into_iter().chain(archive("keras/keras3.zip")) {
        if name.ends_with(".keras") {
            let members = unzip(&bytes);
            all.push(source(
                ["config.json", "metadata.json", "model.weights.h5"].map(|it| (it, &members[it][..])),
            ));
        } else if name.ends_with(".h5") {
            all.push(source([("model.h5", &bytes[..])]));
        }
    }
    for folder in ["text", "operators"] {
        let mut paths =
            Vec::from_iter(fs::read_dir(fixtures.join(folder)).unwrap().map(|it| it.unwrap().path()));
        paths.sort();
        for path in paths {
            match (path.extension().unwrap_or_default().to_str(), &fs::read(&path).unwrap_or_default()[..]) {
                (Some("mlir"), text) => all.push(source([("model.mlir", text)])),
                (Some("pbtxt"), text) => all.push(source([("model.pbtxt", text)])),
                (Some("cases"), cases) => {
                    all.extend(
                        flatling_cases::parse(cases).map(|case| source([("model.tflite", case.model)])),
                    );
                }
                _ => {}
            }
        }
    }
    let arrays =
        [Array::of_floats("x", &[4, 2], &[0.5; 8]), Array::of_floats("y", &[4], &[0.0, 1.0, 1.0, 0.0])];
    let archive = to_npz(&arrays).unwrap();
    all.extend([source([("data.npz", &archive[..])]), source([("data.npy", &unzip(&archive)["x.npy"][..])])]);
    all.extend(TABLES.map(|table| source([("data.csv", table.as_bytes())])));
    all.push(source([("data.wav", RECORDING)]));
    all.extend(images());

    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    all.into_iter().for_each(|source| kinds.entry(source.kind().to_owned()).or_default().push(source));
    kinds
}
