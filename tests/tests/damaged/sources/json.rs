//! Damages the description of a Keras model.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{near, rearrange};

fn parse(bytes: &[u8]) -> Value {
    serde_json::from_str(&String::from_utf8_lossy(bytes).replace("Infinity", "1e300")).unwrap_or_default()
}

/// The paths of all values in `json`, other than those that only matter to training.
fn pointers(json: &Value, path: String, all: &mut Vec<String>) {
    let matters = |key: &str| !key.ends_with("izer") && !["dtype", "build_config", "module"].contains(&key);
    for (index, item) in json.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{path}/{index}"), all);
    }
    for (key, item) in json.as_object().into_iter().flatten().filter(|(key, _)| matters(key)) {
        pointers(item, format!("{path}/{key}"), all);
    }
    all.push(path);
}

pub fn damage(bytes: &mut Vec<u8>, donor: &[u8], random: &mut Rng) {
    let (mut json, mut paths) = (parse(bytes), Vec::new());
    pointers(&json, String::new(), &mut paths);
    let path = random.choice(&paths).unwrap().clone();
    let borrowed = random.bool().then(|| {
        let donor = if random.bool() { parse(donor) } else { json.clone() };
        paths.clear();
        pointers(&donor, String::new(), &mut paths);
        paths.retain(|other| other.rsplit('/').next() == path.rsplit('/').next());
        donor.pointer(random.choice(&paths)?).cloned()
    });
    let Some(value) = json.pointer_mut(&path) else { return };
    match (borrowed.flatten(), &mut *value) {
        (Some(borrowed), _) => *value = borrowed,
        (_, Value::Number(number)) if random.u8(..8) > 0 => {
            *value = near(number.as_i64().unwrap_or(0), random).into()
        }
        (_, Value::Bool(flag)) => *flag ^= true,
        (_, Value::Array(items)) if !items.is_empty() && random.u8(..8) > 0 => {
            let at = random.usize(..items.len());
            rearrange(items, at, random);
        }
        (_, Value::Object(fields)) if let Some(key) = random.choice(fields.keys()).cloned() => {
            drop(fields.remove(&key))
        }
        _ => {
            let odd = json!([null, true, 0, 1, -1, 0.5, 1e300, u64::MAX, "", [], [0], [1, 0], [[]], {}]);
            *value = random.choice(odd.as_array().unwrap()).unwrap().clone();
        }
    }
    *bytes = json.to_string().into_bytes();
}
