//! Brace expansion: `{a,b}` and `{1..3}`.

const MOST_WORDS: usize = 4096;
const MOST_ATOMS: usize = 4096;

/// A piece of a word. Only bare bytes can be braces, commas or the ends of a sequence.
#[derive(Clone, Copy)]
pub enum Atom<T> {
    /// A byte outside all quotes.
    Bare(u8),
    /// Anything else, which is carried along as it is.
    Part(T),
}

/// The words that `word` stands for, in order. `None` where there are too many to follow.
pub fn expand<T: Copy>(word: &[Atom<T>]) -> Option<Vec<Vec<Atom<T>>>> {
    let (mut done, mut pending) = (Vec::new(), vec![word.to_vec()]);
    while let Some(word) = pending.pop() {
        match first_group(&word) {
            None => done.push(word),
            Some((open, close, choices)) => {
                if word.len() > MOST_ATOMS || done.len() + pending.len() + choices.len() > MOST_WORDS {
                    return None;
                }
                pending.extend(choices.iter().rev().map(|choice| [&word[..open], choice, &word[close + 1..]].concat()));
            }
        }
    }
    Some(done)
}

/// What a pair of braces can stand for.
type Choices<T> = Vec<Vec<Atom<T>>>;

/// The leftmost pair of braces that expands, and the choices in it.
fn first_group<T: Copy>(word: &[Atom<T>]) -> Option<(usize, usize, Choices<T>)> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut leftmost: Option<Vec<usize>> = None;
    for (index, atom) in word.iter().enumerate() {
        match atom {
            Atom::Bare(b'{') => open.push(vec![index]),
            Atom::Bare(b',') => open.last_mut().into_iter().for_each(|marks| marks.push(index)),
            Atom::Bare(b'}') => {
                let Some(mut marks) = open.pop() else { continue };
                let is_earlier = leftmost.as_ref().is_none_or(|best| marks[0] < best[0]);
                if is_earlier && (marks.len() > 1 || sequence(&word[marks[0] + 1..index]).is_some()) {
                    marks.push(index);
                    leftmost = Some(marks);
                }
            }
            _ => {}
        }
    }
    let marks = leftmost?;
    let choices = match marks[..] {
        [open, close] => sequence(&word[open + 1..close])?,
        _ => marks.windows(2).map(|pair| word[pair[0] + 1..pair[1]].to_vec()).collect(),
    };
    Some((marks[0], *marks.last()?, choices))
}

fn sequence<T: Copy>(inside: &[Atom<T>]) -> Option<Vec<Vec<Atom<T>>>> {
    let letters = inside.iter().map(|atom| if let Atom::Bare(byte) = atom { Some(char::from(*byte)) } else { None });
    let text: String = (inside.len() < 64).then(|| letters.collect::<Option<_>>())??;
    let (from, rest) = text.split_once("..")?;
    let (to, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = step.parse::<isize>().ok()?.unsigned_abs().max(1);
    let range = |from: i64, to: i64| -> Box<dyn Iterator<Item = i64>> {
        let all: Box<dyn Iterator<Item = i64>> =
            if from <= to { Box::new(from..=to) } else { Box::new((to..=from).rev()) };
        Box::new(all.step_by(step).take(MOST_WORDS + 1))
    };
    let texts: Vec<String> = match (from.parse(), to.parse(), from.as_bytes(), to.as_bytes()) {
        (Ok(first), Ok(last), ..) => {
            let padded = [from, to].iter().any(|end| end.len() > 1 && end.starts_with('0'));
            let width = if padded { from.len().max(to.len()) } else { 0 };
            range(first, last).map(|number| format!("{number:0width$}")).collect()
        }
        (.., &[first], &[last]) if first.is_ascii_alphabetic() && last.is_ascii_alphabetic() => {
            range(first.into(), last.into()).map(|code| char::from(code as u8).into()).collect()
        }
        _ => return None,
    };
    Some(texts.into_iter().map(|text| text.bytes().map(Atom::Bare).collect()).collect())
}
