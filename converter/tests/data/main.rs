//! Files as users have them, read for small models.

mod arrays;
mod front_end;
mod images;
mod labels;
mod scaling;
mod sound;
mod support;
mod tables;
