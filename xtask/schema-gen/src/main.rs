//! Prints `schema/src/generated.rs` for the `.fbs` file given as the only argument.
//!
//! The output is a list of declarations; the macros in the schema crate turn them into code.

use anyhow::{Context, Result, bail};
use heck::ToUpperCamelCase;
use planus_types::ast::{Docstrings, FloatType, IntegerType};
use planus_types::intermediate::{
    AssignMode, DeclarationIndex, DeclarationKind, Declarations, Enum, Literal, SimpleType, Table,
    TableField, TypeKind, Union,
};

/// Union members of this type only hold a tag's place.
const PLACEHOLDER: &str = "Unread";

/// The three Rust forms of a table.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    View,
    Owned,
}

struct Generator(Declarations);

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("usage: schema-gen FILE.fbs")?;
    let declarations = planus_translation::translate_files(&[path]).context("the schema has errors")?;
    print!("{}", Generator(declarations).file()?);
    Ok(())
}

impl Generator {
    fn file(&self) -> Result<String> {
        let [mut enums, mut options, mut views, mut owned] = [const { String::new() }; 4];
        for (index, _, declaration) in self.0.iter_declarations() {
            let head = format!("{}        {}", docs(&declaration.docstrings, 8), self.name(index));
            match &declaration.kind {
                DeclarationKind::Enum(item) => enums += &enumeration(&head, item)?,
                DeclarationKind::Table(item) if self.is_plain(index) => {
                    options += &self.table(&head, item, Form::Plain)?;
                }
                DeclarationKind::Table(item) => {
                    views += &self.table(&head, item, Form::View)?;
                    owned += &self.table(&head, item, Form::Owned)?;
                }
                DeclarationKind::Union(item) => {
                    let (tags, variants) = self.union(item);
                    views += &format!("    union_tags! {{\n{tags}    }}\n");
                    owned += &format!("    owned_union! {{\n{head} {{\n{variants}        }}\n    }}\n");
                }
                other => bail!("a {} is not supported", other.kind_as_str()),
            }
        }
        Ok(format!(
            "// Generated from tflite.fbs by `cargo xtask schema`. Do not edit.\n\n\
             pub mod enums {{\n{enums}}}\n\n\
             /// The options of builtin operators.\n\
             pub mod options {{\n    use crate::*;\n\n{options}}}\n\n\
             /// Tables read in place. A field that the file leaves out has its default.\n\
             pub mod view {{\n    use crate::{{options::*, *}};\n\n{views}}}\n\n\
             /// Tables to fill in and write.\n#[cfg(feature = \"write\")]\n\
             pub mod owned {{\n    use crate::{{options::*, *}};\n\n{owned}}}\n"
        ))
    }

    fn name(&self, index: DeclarationIndex) -> String {
        self.0.get_declaration(index).0.to_string()
    }

    /// Option tables without text are small enough to copy out of the file.
    fn is_plain(&self, index: DeclarationIndex) -> bool {
        let has_text =
            |table: &Table| table.fields.values().any(|f| matches!(f.type_.kind, TypeKind::String));
        let kind = &self.0.get_declaration(index).1.kind;
        self.name(index).ends_with("Options")
            && matches!(kind, DeclarationKind::Table(table) if !has_text(table))
    }

    fn union(&self, union: &Union) -> (String, String) {
        let (mut tags, mut variants) = (String::new(), String::new());
        for (tag, variant) in (1..).zip(union.variants.values()) {
            if let TypeKind::Table(index) = variant.type_.kind
                && self.name(index) != PLACEHOLDER
            {
                let lifetime = if self.is_plain(index) { "" } else { "<'a>" };
                tags += &format!("        {tag} {}{lifetime};\n", self.name(index));
                variants += &format!("            {tag} {};\n", self.name(index));
            }
        }
        (tags, variants)
    }

    fn table(&self, head: &str, table: &Table, form: Form) -> Result<String> {
        let mut fields = String::new();
        for (name, field) in table.fields.iter().filter(|(_, field)| !field.deprecated) {
            let mut doc = docs(&field.docstrings, 12);
            if doc.is_empty() {
                doc = format!("            /// The {}.\n", name.replace('_', " "));
            }
            let rust_type = self.rust_type(&field.type_.kind, form)?;
            let default = match (&field.type_.kind, form) {
                (TypeKind::Union(_), Form::View) => String::new(),
                _ => format!(" = {}", self.default(field)),
            };
            let required = matches!((&field.assign_mode, form), (AssignMode::Required, Form::Owned));
            let required = if required { ", required: true" } else { "" };
            fields +=
                &format!("{doc}            {} {name}: {rust_type}{default}{required};\n", field.vtable_index);
        }
        let call = match form {
            Form::Plain => "plain",
            Form::View => "view",
            Form::Owned => "table",
        };
        Ok(format!("    {call}! {{\n{head} {{\n{fields}        }}\n    }}\n"))
    }

    fn default(&self, field: &TableField) -> String {
        match (&field.assign_mode, &field.type_.kind) {
            (AssignMode::HasDefault(Literal::Bool(value)), _) => value.to_string(),
            (AssignMode::HasDefault(Literal::Int(value)), _) => value.to_string(),
            (AssignMode::HasDefault(Literal::Float(value)), _) => value.to_string(),
            (
                AssignMode::HasDefault(Literal::EnumTag { variant_index, .. }),
                TypeKind::SimpleType(SimpleType::Enum(index)),
            ) if let DeclarationKind::Enum(item) = &self.0.get_declaration(*index).1.kind => {
                format!("{}::{}", self.name(*index), item.variants[*variant_index].name.to_upper_camel_case())
            }
            _ => "Default::default()".into(),
        }
    }

    fn rust_type(&self, kind: &TypeKind, form: Form) -> Result<String> {
        let view = form == Form::View;
        Ok(match kind {
            TypeKind::SimpleType(SimpleType::Enum(index)) => self.name(*index),
            TypeKind::SimpleType(simple) => scalar(simple)?.into(),
            TypeKind::String => if view { "&'a str" } else { "String" }.into(),
            TypeKind::Table(index) if view => format!("Option<{}<'a>>", self.name(*index)),
            TypeKind::Table(index) => format!("Option<{}>", self.name(*index)),
            TypeKind::Union(_) if view => "Union<'a>".into(),
            TypeKind::Union(index) => self.name(*index),
            TypeKind::Vector(item) => match &item.kind {
                TypeKind::Table(index) if view => format!("Tables<'a, {}<'a>>", self.name(*index)),
                TypeKind::Table(index) => format!("Vec<{}>", self.name(*index)),
                TypeKind::SimpleType(simple) => match (scalar(simple)?, form) {
                    ("i32", Form::Plain) => "List".into(),
                    ("u8", Form::View) => "&'a [u8]".into(),
                    ("u8", Form::Owned) => "bytes::Bytes".into(),
                    (item, Form::View) => format!("&'a [{}]", item.to_uppercase()),
                    (item, _) => format!("Vec<{item}>"),
                },
                _ => bail!("vectors hold only tables and numbers"),
            },
            TypeKind::Array(..) => bail!("arrays are not supported"),
        })
    }
}

fn enumeration(head: &str, item: &Enum) -> Result<String> {
    let variants = item.variants.iter().map(|(value, variant)| {
        format!("            {} = {value} {:?},\n", variant.name.to_upper_camel_case(), variant.name)
    });
    let repr = scalar(&SimpleType::Integer(item.type_))?;
    Ok(format!(
        "    enumeration! {{\n{head}: {repr} {{\n{}        }}\n    }}\n",
        variants.collect::<String>()
    ))
}

fn scalar(simple: &SimpleType) -> Result<&'static str> {
    Ok(match simple {
        SimpleType::Bool => "bool",
        SimpleType::Float(FloatType::F32) => "f32",
        SimpleType::Integer(IntegerType::I8) => "i8",
        SimpleType::Integer(IntegerType::U8) => "u8",
        SimpleType::Integer(IntegerType::I32) => "i32",
        SimpleType::Integer(IntegerType::U32) => "u32",
        SimpleType::Integer(IntegerType::I64) => "i64",
        SimpleType::Integer(IntegerType::U64) => "u64",
        other => bail!("{other:?} is not supported"),
    })
}

fn docs(docstrings: &Docstrings, indent: usize) -> String {
    docstrings.docstrings.iter().map(|line| format!("{:indent$}///{}\n", "", line.value)).collect()
}
