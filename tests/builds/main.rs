//! Scratch crates, built as users build theirs.

mod ui;
