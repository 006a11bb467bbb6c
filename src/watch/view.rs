//! Draws the screen: the tabs, a list, the detail of the row under the cursor, and the keys.
//!
//! Colour only repeats what the text says. All text is escaped here, since the agent can write to the state directory.

use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Wrap};

use super::app::{App, ScreenMode, Tab};
use crate::approval::request::Filed;
use crate::journal::{Event, Record};
use crate::report;
use crate::text::{escape, escape_path, name_of, shorten};

/// Draws all of `app`.
pub fn draw(frame: &mut Frame, app: &mut App) {
    if let (ScreenMode::Subscribing, Some(address)) = (&app.mode, &app.subscription) {
        draw_subscription(frame, address);
    } else {
        let is_only_list = app.tab == Tab::Timeline && app.files.is_none() && matches!(app.mode, ScreenMode::Browsing);
        let list_height =
            if is_only_list { frame.area().height.saturating_sub(4) } else { (frame.area().height / 4).clamp(2, 12) };
        let heights =
            [Constraint::Length(1), Constraint::Length(list_height + 1), Constraint::Fill(1), Constraint::Length(2)];
        let [top, list, detail, bottom] = Layout::vertical(heights).areas(frame.area());
        frame.render_widget(tabs(app), top);
        draw_list(frame, list, app);
        draw_detail(frame, detail, app);
        frame.render_widget(Paragraph::new(vec![notice(app), Line::from(keys(app))]), bottom);
    }
    if matches!(report::Style::for_terminal(app.caller), report::Style::Plain) {
        for cell in &mut frame.buffer_mut().content {
            cell.set_fg(Color::Reset).set_bg(Color::Reset);
        }
    }
}

fn tabs(app: &App) -> Line<'static> {
    let requests = match app.store.requests.iter().take_while(|filed| app.store.is_waited_for(filed)).count() {
        0 => format!("1 Requests ({})", app.store.requests.len()),
        waiting => format!("1 Requests ({}, {waiting} waiting)", app.store.requests.len()),
    };
    let mut spans = vec!["askfirst ".bold()];
    for (tab, name) in [
        (Tab::Requests, requests.as_str()),
        (Tab::Feed, "2 Feed"),
        (Tab::Runs, "3 Runs"),
        (Tab::Timeline, "4 Timeline"),
    ] {
        spans.push(if tab == app.tab { format!(" [{name}]").bold() } else { format!("  {name} ").into() });
    }
    if !app.store.holds.is_empty() {
        spans.push("  ON HOLD".red().bold());
    }
    match (&app.subscription, &app.trouble) {
        (Some(_), Some(_)) => spans.push("  PHONE OFFLINE".red().bold()),
        (Some(_), None) => spans.push("  phone on".green()),
        (None, _) => {}
    }
    Line::from(spans)
}

fn draw_list(frame: &mut Frame, area: Rect, app: &App) {
    let (store, steps) = (&app.store, app.steps.as_ref());
    let (title, length, cursor) = match (&app.files, app.tab) {
        (Some(files), _) => (files.title.as_str(), files.list.len(), Some(files.cursor)),
        (None, Tab::Requests) => ("Requests for a yes", store.requests.len(), app.position()),
        (None, Tab::Feed) => ("What was refused, answered and kept", store.feed.len(), Some(app.feed_cursor)),
        (None, Tab::Runs) => ("Runs", store.runs.len(), Some(app.run_cursor)),
        (None, Tab::Timeline) => (
            "Prompts and steps, newest first",
            steps.map_or(0, |steps| steps.rows.len()),
            steps.and_then(|steps| steps.cursor),
        ),
    };
    let block = Block::new().borders(Borders::TOP).title(format!(" {title} "));
    let height = usize::from(block.inner(area).height);
    // Only the rows that fit are put together, however many there are.
    let first = cursor.unwrap_or(0).saturating_sub(height / 2).min(length.saturating_sub(height));
    let mut lines = Vec::new();
    for index in (first..length).take(height) {
        let text = escape(&row(app, index));
        lines.push(if Some(index) == cursor {
            Line::from(format!("> {text}")).reversed()
        } else {
            Line::from(format!("  {text}"))
        });
    }
    if length == 0 {
        lines.push(Line::from("  None."));
    }
    let place =
        if length > height { format!(" {} of {length} ", cursor.map_or(0, |index| index + 1)) } else { String::new() };
    frame.render_widget(Paragraph::new(lines).block(block.title(Line::from(place).right_aligned())), area);
}

fn row(app: &App, index: usize) -> String {
    match (&app.files, app.tab) {
        (Some(files), _) => files.list[index].row.clone(),
        (None, Tab::Requests) => {
            let filed = &app.store.requests[index];
            let state = if app.store.is_waited_for(filed) { "waiting" } else { "stopped" };
            format!("{:>4}  {state}  {}", filed.request.time.age().to_string(), shorten(&filed.request.command, 300))
        }
        (None, Tab::Feed) => {
            let record = &app.store.feed[index];
            format!(
                "{:>4}  {:8}  {}",
                record.time.age().to_string(),
                what_happened(record),
                shorten(&record.command, 300)
            )
        }
        (None, Tab::Runs) => {
            let run = &app.store.runs[index];
            format!(
                "{:>4}  {:8}  {}",
                run.id().time().age().to_string(),
                run.header.agent,
                escape_path(run.workspace())
            )
        }
        (None, Tab::Timeline) => app.steps.iter().map(|steps| steps.rows[index].0.as_str()).collect(),
    }
}

fn what_happened(record: &Record) -> String {
    match record.event {
        Event::Snapshot => "kept".into(),
        Event::Prompt | Event::Answer | Event::Refusal | Event::Run => name_of(&record.verdict),
        event => name_of(&event),
    }
}

fn draw_detail(frame: &mut Frame, area: Rect, app: &mut App) {
    let (title, text) = detail(app);
    let width = usize::from(area.width).max(1);
    let mut lines = Vec::new();
    for line in text.lines() {
        let line: Vec<char> = escape(&line.replace('\t', "    ")).chars().collect();
        let style = style_of(&String::from_iter(&line));
        // A character may take two columns.
        let per_row = if line.iter().all(|letter| (*letter as u32) < 0x1100 || *letter == '…') {
            width
        } else {
            width.div_ceil(2)
        };
        lines.extend(line.chunks(per_row).map(|piece| Line::styled(String::from_iter(piece), style)));
    }
    let mut block = Block::new().borders(Borders::TOP).title(Span::from(escape(&title)).bold());
    let height = usize::from(block.inner(area).height);
    app.scroll = app.scroll.min(lines.len().saturating_sub(height));
    if lines.len() > app.scroll + height {
        block = block
            .title(Line::from(format!(" {} more lines: space ", lines.len() - app.scroll - height)).right_aligned());
    }
    frame.render_widget(
        Paragraph::new(Vec::from_iter(lines.into_iter().skip(app.scroll).take(height))).block(block),
        area,
    );
}

fn style_of(line: &str) -> Style {
    match line.trim_start().as_bytes() {
        [b'+', ..] => Style::new().green(),
        [b'-', ..] => Style::new().red(),
        [b'$', b' ', ..] => Style::new().bold(),
        _ if line.starts_with("  There is no undo") || line.starts_with("  A snapshot covers") => {
            Style::new().red().bold()
        }
        _ if line.starts_with("  A snapshot is taken") => Style::new().green(),
        _ => Style::new(),
    }
}

/// Returns the title and the text of the detail.
fn detail(app: &App) -> (String, String) {
    let store = &app.store;
    let found = match (&app.mode, &app.files, app.tab) {
        (ScreenMode::Approving(filed, _) | ScreenMode::Rejecting(filed, _), ..) => Some(request_detail(filed)),
        (ScreenMode::Releasing(holds), ..) => {
            Some((" Holds ".into(), holds.iter().map(|found| format!("{}\n", found.hold.cause)).collect()))
        }
        (ScreenMode::Undoing(proposal, _), ..) => Some((" The plan ".into(), proposal.text.clone())),
        (_, None, Tab::Timeline) => None,
        (_, Some(files), _) => {
            files.list.get(files.cursor).map(|file| (format!(" {} ", escape_path(&file.path)), file.detail.clone()))
        }
        (_, None, Tab::Requests) if store.requests.is_empty() => {
            Some((String::new(), "Nothing needs you. This rings when something does.".into()))
        }
        (_, None, Tab::Requests) => {
            Some(app.request.as_deref().map_or((String::new(), "Choose one with j and k.".into()), request_detail))
        }
        (_, None, Tab::Feed) => store.feed.get(app.feed_cursor).map(record_detail),
        (_, None, Tab::Runs) => store.runs.get(app.run_cursor).map(|run| {
            (
                format!(" Run {} ", run.header.id),
                format!("$ {}\nEnter shows what has changed since it began.", run.header.command),
            )
        }),
    };
    found.unwrap_or_default()
}

/// Whether there is an undo comes before the list, which may be long.
fn request_detail(filed: &Filed) -> (String, String) {
    let request = &filed.request;
    let agent = request.agent.as_ref().map_or(String::new(), |agent| format!(" from {agent}"));
    let text = [
        format!("$ {}\n  in {}\n", request.command, request.dir),
        report::undo(&request.undo, report::Style::Plain),
        report::previews(&request.preview, &report::full_list(&request.command), report::Style::Plain),
        report::paragraph(&report::rule_names(&request.preview)),
    ];
    (format!(" Request {}{agent} ", request.id), text.concat())
}

fn record_detail(record: &Record) -> (String, String) {
    let mut text = format!("$ {}\n  in {}\n", record.command, record.dir);
    text += &record.detail.as_deref().map(report::paragraph).unwrap_or_default();
    text += &report::previews(&record.preview, "askfirst journal", report::Style::Plain);
    (format!(" {} ", record.time), text)
}

/// The line above the keys has a question, or else the latest news.
fn notice(app: &App) -> Line<'static> {
    let text = match &app.mode {
        ScreenMode::Approving(filed, _) => format!("Allow this once? {}", filed.request.command),
        // The end of a long reason is where the person is typing.
        ScreenMode::Rejecting(_, reason) => format!(
            "Reason for the agent: {}_",
            String::from_iter(reason.chars().skip(reason.chars().count().saturating_sub(55)))
        ),
        ScreenMode::Undoing(proposal, _) if proposal.and_later => {
            "Take back this step and the agent's later ones?".into()
        }
        ScreenMode::Undoing(..) => "Take back this step?".into(),
        ScreenMode::Releasing(_) => "End these holds?".into(),
        _ if app.note.is_empty() => app.trouble.clone().unwrap_or_default(),
        _ => app.note.clone(),
    };
    Line::from(escape(&text)).yellow().bold()
}

fn keys(app: &App) -> String {
    let own = match (&app.mode, &app.files, app.tab) {
        (ScreenMode::Approving(..) | ScreenMode::Releasing(_) | ScreenMode::Undoing(..), ..) => {
            return "y yes   any other key: no".into();
        }
        (ScreenMode::Rejecting(..), ..) => return "Enter reject   Esc back".into(),
        (_, Some(_), _) => "r restore  Esc back",
        (_, None, Tab::Requests) => "a approve  x reject",
        (_, None, Tab::Feed) => "Enter kept files",
        (_, None, Tab::Runs) => "Enter changes  t timeline",
        (_, None, Tab::Timeline) => {
            return "Enter diff  u undo this step  t go back to before it  j/k move  q quit".into();
        }
    };
    let hold = if app.store.holds.is_empty() { "hold" } else { "release" };
    let phone = if app.subscription.is_some() { "  p phone" } else { "" };
    format!("{own}  h {hold}  j/k move  space/b scroll{phone}  q quit")
}

fn draw_subscription(frame: &mut Frame, address: &str) {
    let code = QrCode::with_error_correction_level(address, EcLevel::L).ok();
    // The light modules are drawn, so that without colours it is right on a dark terminal.
    let picture = code
        .map(|code| code.render().quiet_zone(true).dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build())
        .unwrap_or_default();
    let width = picture.lines().next().map_or(0, |line| line.chars().count()) as u16;
    let [left, right] =
        Layout::horizontal([Constraint::Length(width), Constraint::Fill(1)]).spacing(2).areas(frame.area());
    let rows: Vec<Line> = picture.lines().map(|line| Span::from(line).white().on_black().into()).collect();
    frame.render_widget(Paragraph::new(rows), left);
    let text = format!(
        "Subscribe to this topic in the ntfy app, or scan the code:\n\n{address}\n\nWhoever can read the topic can answer, so show it to nobody else.\n\nPress any key."
    );
    frame.render_widget(Paragraph::new(text).wrap(Wrap { trim: true }), right);
}
