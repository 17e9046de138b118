//! Damages protobuf messages and keeps them well-formed. It needs no schema: whatever parses as a message is one.

use fastrand::Rng;

use super::{bytes, near, rearrange, text};

#[derive(Clone, PartialEq)]
struct Field {
    /// Its number and its wire type.
    key: usize,
    value: Value,
}

#[derive(Clone, PartialEq)]
enum Value {
    Integer(i64),
    Bytes(Vec<u8>),
    Message(Vec<Field>),
}

const DELIMITED: usize = 2;

fn integer(bytes: &mut &[u8]) -> Option<usize> {
    prost::decode_length_delimiter(bytes).ok()
}

fn push_integer(integer: usize, bytes: &mut Vec<u8>) {
    prost::encode_length_delimiter(integer, bytes).expect("a vector has room");
}

fn is_text(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| (b' '..=b'~').contains(byte))
}

fn parse(mut bytes: &[u8], depth: usize) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = integer(&mut bytes).filter(|key| key >> 3 > 0 && depth < 30)?;
        let value = match key & 7 {
            0 => Value::Integer(integer(&mut bytes)? as i64),
            1 => Value::Bytes(bytes.split_off(..8)?.to_vec()),
            5 => Value::Bytes(bytes.split_off(..4)?.to_vec()),
            DELIMITED => {
                let len = integer(&mut bytes)?;
                let inner = bytes.split_off(..len)?;
                let message = (!is_text(inner)).then(|| parse(inner, depth + 1)).flatten();
                message.map_or_else(|| Value::Bytes(inner.to_vec()), Value::Message)
            }
            _ => return None,
        };
        fields.push(Field { key, value });
    }
    Some(fields)
}

fn write(fields: &[Field]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for Field { key, value } in fields {
        push_integer(*key, &mut bytes);
        let contents = match value {
            Value::Integer(integer) => {
                push_integer(*integer as usize, &mut bytes);
                continue;
            }
            Value::Bytes(contents) => contents,
            Value::Message(fields) => &write(fields),
        };
        if key & 7 == DELIMITED {
            push_integer(contents.len(), &mut bytes);
        }
        bytes.extend(contents);
    }
    bytes
}

/// Where a field is.
#[derive(Clone, Default)]
struct Place {
    positions: Vec<usize>,
    /// Those of the field and of the one that it is in, which mostly tell what it means.
    keys: [usize; 2],
}

fn places<'a>(fields: &'a [Field], outer: &Place, all: &mut Vec<(Place, &'a Field)>) {
    for (position, field) in fields.iter().enumerate() {
        let place = Place {
            positions: [&outer.positions[..], &[position]].concat(),
            keys: [outer.keys[1], field.key],
        };
        if let Value::Message(inner) = &field.value {
            places(inner, &place, all);
        }
        all.push((place, field));
    }
}

/// The message that holds the field at `positions`.
fn holder<'a>(fields: &'a mut Vec<Field>, positions: &[usize]) -> &'a mut Vec<Field> {
    positions[..positions.len() - 1].iter().fold(fields, |fields, &position| {
        match &mut fields[position].value {
            Value::Message(inner) => inner,
            _ => unreachable!("only messages have fields"),
        }
    })
}

pub fn damage(file: &mut Vec<u8>, donor: &[u8], random: &mut Rng) {
    let Some(original) = parse(file, 0) else { return };
    let (donor, mut own, mut others) = (parse(donor, 0).unwrap_or_default(), Vec::new(), Vec::new());
    places(&original, &Place::default(), &mut own);
    places(&donor, &Place::default(), &mut others);
    let Some((place, field)) = random.choice(&own) else { return };
    let mut fields = original.clone();
    let (siblings, at) = (holder(&mut fields, &place.positions), *place.positions.last().unwrap());
    let pool = if random.bool() { &own } else { &others };
    let alike = random.choice(Vec::from_iter(pool.iter().filter(|(other, _)| other.keys == place.keys)));
    match (random.u8(..10), &mut siblings[at].value, alike) {
        (0 | 1, ..) => rearrange(siblings, at, random),
        (2, _, Some((_, other))) => siblings.insert(at, Field::clone(other)),
        (3 | 4, &mut Value::Integer(old), _) => {
            // A size that changes everywhere keeps shapes consistent, so that empty and huge tensors get far.
            let new = Value::Integer(near(old, random));
            for (place, _) in own.iter().filter(|(other, twin)| other.keys == place.keys && twin == field) {
                holder(&mut fields, &place.positions)[*place.positions.last().unwrap()].value = new.clone();
            }
        }
        (_, Value::Integer(integer), _) => *integer = near(*integer, random),
        (3, Value::Bytes(name), _) if field.key & 7 == DELIMITED && is_text(name) => {
            text::damage(name, &[], random)
        }
        (3..=5, Value::Bytes(list), _) if field.key & 7 == DELIMITED && !is_text(list) => {
            damage_list(list, random)
        }
        (_, Value::Bytes(raw), _) if !is_text(raw) => bytes::change_number(raw, random),
        (_, _, Some((_, other))) => siblings[at] = Field::clone(other),
        _ => drop(siblings.remove(at)),
    }
    *file = write(&fields);
}

/// Changes a packed list of integers.
fn damage_list(list: &mut Vec<u8>, random: &mut Rng) {
    let mut rest = &list[..];
    let mut items = Vec::from_iter(std::iter::from_fn(|| integer(&mut rest)));
    let Some(at) = random.choice(0..items.len()) else { return };
    if random.bool() {
        rearrange(&mut items, at, random);
    } else {
        items[at] = near(items[at] as i64, random) as usize;
    }
    list.clear();
    items.into_iter().for_each(|item| push_integer(item, list));
}
