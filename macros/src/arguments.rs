//! The macros' arguments, and the files that they name.

use std::fmt::Display;
use std::path::PathBuf;
use std::{env, fs};

use flatling_runtime::{Config, Plan, Preserve, kernels};
use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};
use syn::{Ident, LitInt, LitStr, Token, parenthesized};

mod keyword {
    syn::custom_keyword!(env);
    syn::custom_keyword!(loop_limit);
    syn::custom_keyword!(preserve);
}

pub struct Arguments {
    /// At least one.
    pub models: Vec<ModelFile>,
    /// The defaults, and what the options change.
    pub config: Config<'static>,
}

impl Parse for Arguments {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut arguments = Self { models: vec![input.parse()?], config: Config::new(kernels::ALL) };
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            if input.parse::<Option<keyword::preserve>>()?.is_some() {
                input.parse::<Token![=]>()?;
                arguments.config.preserve = preserve(&input.parse()?)?;
            } else if input.parse::<Option<keyword::loop_limit>>()?.is_some() {
                input.parse::<Token![=]>()?;
                arguments.config.loop_limit = input.parse::<LitInt>()?.base10_parse()?;
            } else {
                arguments.models.push(input.parse()?);
            }
        }
        Ok(arguments)
    }
}

fn preserve(choice: &Ident) -> syn::Result<Preserve> {
    match choice.to_string().as_str() {
        "Outputs" => Ok(Preserve::Outputs),
        "Inputs" => Ok(Preserve::Inputs),
        "Everything" => Ok(Preserve::Everything),
        _ => Err(syn::Error::new(choice.span(), "expected Outputs, Inputs or Everything")),
    }
}

pub struct ModelFile {
    /// The path, or the name of the variable that holds it.
    literal: LitStr,
    is_variable: bool,
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Parse for ModelFile {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let is_variable = input.parse::<Option<keyword::env>>()?.is_some();
        let (literal, path): (LitStr, _);
        if is_variable {
            input.parse::<Token![!]>()?;
            let inner;
            parenthesized!(inner in input);
            literal = inner.parse()?;
            path = env::var(literal.value()).map_err(|error| syn::Error::new(literal.span(), error))?;
        } else {
            literal = input.parse()?;
            path = literal.value();
        }
        let path = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(path);
        let mut file = Self { literal, is_variable, path, bytes: Vec::new() };
        file.bytes = fs::read(&file.path).map_err(|error| file.error(error))?;
        Ok(file)
    }
}

impl ModelFile {
    pub fn error(&self, cause: impl Display) -> syn::Error {
        syn::Error::new(self.literal.span(), format!("{}: {cause}", self.path.display()))
    }

    pub fn plan<'a>(&'a self, config: Config<'a>) -> syn::Result<Plan<'a>> {
        Plan::new(&self.bytes, config).map_err(|error| self.error(error))
    }

    /// Unused constants that make the compiler watch the file, and the variable that names it.
    pub fn dependency(&self) -> TokenStream {
        let (path, name) = (self.path.to_string_lossy(), &self.literal);
        let variable = self.is_variable.then(|| {
            quote!(
                const _: &str = ::core::env!(#name);
            )
        });
        quote!(const _: &[u8] = ::core::include_bytes!(#path); #variable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_follow_the_paths() {
        let parse = |options| syn::parse_str::<Arguments>(&format!(r#""Cargo.toml", {options}"#));
        let Config { preserve, loop_limit, .. } =
            parse("loop_limit = 5_000, preserve = Inputs,").unwrap().config;
        assert_eq!((preserve, loop_limit), (Preserve::Inputs, 5000));
        for wrong in ["loop_limit = -1", "loop_limit = 4294967296", "preserve = All", "limit = 1"] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
    }
}
