//! Has tree-sitter-bash find the structure of a list of tokens.

use std::ops::ControlFlow;
use std::rc::Rc;

use tree_sitter::{Node as Branch, ParseOptions, ParseState, Parser};

use super::lex::Token;
use super::syntax::{Link, Node, Word, bare, literal};

pub fn parser() -> Option<Parser> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser)
}

/// `None` if the tokens are not valid bash, or if any word is missing from the tree.
pub fn build(tokens: Vec<Token>, parser: &mut Parser) -> Option<Node> {
    let (mut skeleton, mut starts) = (String::new(), Vec::new());
    for token in &tokens {
        starts.push(skeleton.len());
        // The grammar takes quadratic time over long pipelines, so it sees a list. `chain` finds the pipes again.
        skeleton.extend([if token.mark == "|" { "&&" } else { token.mark }, " "]);
    }
    // Recovering from an error is slow, and of no use to us.
    let mut stop_at_error =
        |state: &ParseState| if state.has_error() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let options = ParseOptions::new().progress_callback(&mut stop_at_error);
    parser.reset();
    let tree = parser.parse_with_options(
        &mut |at, _| skeleton.as_bytes().get(at..).unwrap_or_default(),
        None,
        Some(options),
    )?;
    let mut builder = Builder { tokens, starts };
    let root = Some(tree.root_node()).filter(|root| !root.has_error())?;
    let node = builder.sequence(&children(root))?;
    builder.tokens.iter().all(|token| token.words.is_empty() && token.redirects.is_empty()).then_some(node)
}

struct Builder {
    tokens: Vec<Token>,
    /// Where each token starts in the skeleton.
    starts: Vec<usize>,
}

fn children(branch: Branch) -> Vec<Branch> {
    branch.children(&mut branch.walk()).collect()
}

impl Builder {
    fn tokens(&mut self, branch: Branch) -> &mut [Token] {
        let index = |byte| self.starts.partition_point(|&start| start < byte);
        &mut self.tokens[index(branch.start_byte())..index(branch.end_byte())]
    }

    fn words(&mut self, branch: Branch) -> Vec<Word> {
        self.tokens(branch).iter_mut().flat_map(|token| token.words.drain(..)).collect()
    }

    fn name(&mut self, branch: Branch, field: &str) -> Option<String> {
        let word = self.words(branch.child_by_field_name(field)?).pop()?;
        Some(String::from_utf8_lossy(bare(&word)?).into())
    }

    /// Words that are expanded but not run: the subject and the patterns of `case`.
    fn inert(&mut self, branch: Branch) -> Node {
        let words = std::iter::once(literal(":")).chain(self.words(branch)).collect();
        Node::Simple { words, redirects: Vec::new() }
    }

    fn sequence(&mut self, branches: &[Branch]) -> Option<Node> {
        let mut nodes = Vec::new();
        for (index, &branch) in branches.iter().enumerate().filter(|(_, branch)| branch.is_named()) {
            let node = self.node(branch)?;
            let in_background = branches.get(index + 1).is_some_and(|next| next.kind() == "&");
            nodes.push(if in_background { Node::Subshell(Node::Maybe(node.into()).into()) } else { node });
        }
        if nodes.len() == 1 { nodes.pop() } else { Some(Node::Sequence(nodes)) }
    }

    fn node(&mut self, branch: Branch) -> Option<Node> {
        let node = match branch.kind() {
            "command" => {
                let redirects = self.tokens(branch).iter_mut().flat_map(|token| token.redirects.drain(..)).collect();
                Node::Simple { words: self.words(branch), redirects }
            }
            "word" | "extglob_pattern" => self.inert(branch),
            "list" => self.chain(branch)?,
            "subshell" => Node::Subshell(self.sequence(&children(branch))?.into()),
            "compound_statement" | "do_group" | "case_statement" => self.sequence(&children(branch))?,
            "case_item" | "else_clause" => Node::Maybe(self.sequence(&children(branch))?.into()),
            "elif_clause" => Node::Maybe(self.conditional(branch)?.into()),
            "if_statement" => self.conditional(branch)?,
            "while_statement" => Node::Loop(self.sequence(&children(branch))?.into()),
            "for_statement" => Node::For {
                name: self.name(branch, "variable")?,
                values: branch.child_by_field_name("value").map(|values| self.words(values)),
                body: self.node(branch.child_by_field_name("body")?)?.into(),
            },
            "function_definition" => Node::Function {
                name: self.name(branch, "name")?,
                body: Rc::new(self.node(branch.child_by_field_name("body")?)?),
            },
            _ => return None,
        };
        let redirects = std::mem::take(&mut self.tokens(branch).last_mut()?.redirects);
        Some(if redirects.is_empty() { node } else { Node::Redirected { body: node.into(), redirects } })
    }

    fn conditional(&mut self, branch: Branch) -> Option<Node> {
        let all = children(branch);
        let then = all.iter().position(|child| child.kind() == "then")?;
        let other = all.iter().position(|child| child.kind().ends_with("_clause")).unwrap_or(all.len());
        let (condition, body) = (self.sequence(&all[..then])?, self.sequence(all.get(then..other)?)?);
        Some(Node::Sequence(vec![condition, Node::Maybe(body.into()), self.sequence(&all[other..])?]))
    }

    /// The tree nests once for each operator, so this walks it without recursion.
    fn chain(&mut self, branch: Branch) -> Option<Node> {
        let mut pending = vec![branch];
        let mut stages = vec![(Link::And, Vec::new())];
        while let Some(branch) = pending.pop() {
            if branch.kind() == "list" {
                pending.extend(children(branch).into_iter().rev());
            } else if branch.is_named() {
                stages.last_mut()?.1.push(self.node(branch)?);
            } else {
                match self.tokens(branch).last()?.mark {
                    "&&" => stages.push((Link::And, Vec::new())),
                    "||" => stages.push((Link::Or, Vec::new())),
                    _ => {}
                }
            }
        }
        let pipeline = |mut nodes: Vec<Node>| if nodes.len() == 1 { nodes.remove(0) } else { Node::Pipeline(nodes) };
        Some(Node::Chain(stages.into_iter().map(|(link, nodes)| (link, pipeline(nodes))).collect()))
    }
}
