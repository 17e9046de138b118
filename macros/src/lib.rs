//! Prepares models for `flatling-runtime` at compile time.
//!
//! Every macro takes paths, relative to the crate's `Cargo.toml`, as string literals or as `env!("NAME")`.
//! `preserve = Inputs` and `loop_limit = 1000` may follow them; see `flatling_runtime::Config`. A model that
//! cannot run is a compile error, and the crate is rebuilt when a file changes.

mod arguments;

use arguments::{Arguments, ModelFile};
use flatling_runtime::{Backend, Config, Kernel, Mode, Plan};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

/// Builds a model into the program, as a constant `Program<'static>`.
///
/// The plan and the weights go to flash, and only the kernels that they need are linked.
///
/// ```ignore
/// const MODEL: Program = include_model!("digits.tflite");
///
/// let mut arena = Arena::<{ MODEL.arena_size() }>::new();
/// let mut interpreter = Interpreter::new(MODEL, &mut arena)?;
/// ```
#[proc_macro]
pub fn include_model(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(input, Mode::BuiltIn, |models, config| {
        let [model] = models else { return Err(models[1].error("include_model! takes one model")) };
        let kernels = used_kernels(models, config)?;
        let plan = model.plan(Config { kernels: &kernels, ..config })?;
        let (bytes, len) = (Literal::byte_string(plan.as_bytes()), plan.as_bytes().len());
        let kernels = kernels.iter().map(path_of);
        Ok(quote! {
            static PLAN: ::flatling_runtime::Aligned<[u8; #len]> = ::flatling_runtime::Aligned(*#bytes);
            const KERNELS: &[::flatling_runtime::Kernel] = &[#(#kernels.run_only()),*];
            ::flatling_runtime::Program::from_parts(&[], &PLAN.0, KERNELS)
        })
    })
}

/// The kernels that loading any of the given models needs, as a constant `&'static [Kernel]`.
///
/// ```ignore
/// let mut interpreter = Interpreter::load(bytes, kernels_for!("wake.tflite", "commands.tflite"), arena)?;
/// ```
#[proc_macro]
pub fn kernels_for(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(input, Mode::Loaded, |models, config| {
        let kernels = used_kernels(models, config)?;
        let kernels = kernels.iter().map(path_of);
        Ok(quote! {
            const KERNELS: &[::flatling_runtime::Kernel] = &[#(#kernels),*];
            KERNELS
        })
    })
}

/// The size of an arena that any of the given models can be loaded into, as a constant `usize`.
#[proc_macro]
pub fn arena_for(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(input, Mode::Loaded, |models, config| {
        let mut size = 0;
        for model in models {
            size = size.max(model.plan(config)?.sizes().loaded_arena());
        }
        Ok(quote!(#size))
    })
}

/// A macro cannot tell the target, so this expands `for_backend` for each back end, and a constant picks one.
fn expand(
    input: proc_macro::TokenStream,
    mode: Mode,
    for_backend: impl Fn(&[ModelFile], Config<'static>) -> syn::Result<TokenStream>,
) -> proc_macro::TokenStream {
    let expanded = syn::parse(input).and_then(|Arguments { models, config }| {
        let mut arms = TokenStream::new();
        for &backend in Backend::BUILDABLE {
            let body = for_backend(&models, Config { backend, mode, ..config })?;
            let variant = format_ident!("{backend:?}");
            arms.extend(quote!(::flatling_runtime::Backend::#variant => { #body }));
        }
        let dependencies = models.iter().map(ModelFile::dependency);
        Ok(quote!(const {
            #(#dependencies)*
            match ::flatling_runtime::Backend::BUILT {
                #arms
                _ => ::core::panic!("flatling-macros and flatling-runtime must have the same version"),
            }
        }))
    });
    expanded.unwrap_or_else(syn::Error::into_compile_error).into()
}

fn used_kernels(models: &[ModelFile], config: Config<'static>) -> syn::Result<Vec<Kernel>> {
    let plans = models.iter().map(|model| model.plan(config)).collect::<syn::Result<Vec<Plan>>>()?;
    Ok(Plan::kernels_for(&plans))
}

fn path_of(kernel: &Kernel) -> TokenStream {
    let name = format_ident!("{}", kernel.name());
    quote!(::flatling_runtime::kernels::#name)
}
