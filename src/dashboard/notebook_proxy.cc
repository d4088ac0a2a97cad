#include "dashboard/notebook_proxy.h"

#include "client/notebooks.h"
#include "dashboard/responses.h"
#include "report/chart.h"

namespace berth::dashboard {
namespace {

constexpr std::chrono::minutes kPatience(10);  // The timeout for a notebook's response, and for each part of a body.
constexpr Seconds kAllowanceLasts(30);

std::vector<std::pair<std::string, std::string>> CookiesOf(const net::HttpHead& request) {
  std::vector<std::pair<std::string, std::string>> cookies;
  for (const auto& [name, line] : request.headers) {
    for (const std::string& part : Lower(name) == "cookie" ? Split(line, ';') : Strings{}) {
      const std::string_view cookie = Trim(part);
      if (const size_t sign = cookie.find('='); sign != std::string_view::npos)
        cookies.emplace_back(cookie.substr(0, sign), cookie.substr(sign + 1));
    }
  }
  return cookies;
}

// Whether this is a Set-Cookie with a Domain attribute, which would send the cookie to other notebooks too.
bool IsWideCookie(const std::pair<std::string, std::string>& header) {
  std::string text = Lower(header.second);
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t'; });
  return Lower(header.first) == "set-cookie" && text.find(";domain=") != std::string::npos;
}

}  // namespace

net::Page NotebookProxy::Notice(const net::HttpHead& request, int status, std::string_view text,
                                std::string_view refresh, const Credential* credential) const {
  return {status,
          "text/html; charset=utf-8",
          fmt::format(
              R"(<!doctype html><html lang="en"><meta name="color-scheme" content="light dark">{}<title>berth</title>)"
              R"(<body style="font:16px/1.5 system-ui;max-width:32em;margin:20vh auto;padding:0 1em">)"
              R"(<p>{}</p><p><a href="{}/#/notebooks{}">{}</a></p>)",
              refresh.empty() ? ""
                              : fmt::format(R"(<meta http-equiv="refresh" content="{}">)", report::EscapeHtml(refresh)),
              report::EscapeHtml(text), report::EscapeHtml(hosts_.DashboardUrl(&request)),
              credential == nullptr
                  ? ""
                  : report::EscapeHtml(fmt::format("/open/{}/{}", credential->notebook.ns, credential->notebook.name)),
              credential == nullptr ? "Your notebooks" : "See why, or start it"),
          {{"Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"}}};
}

// Exchanges a ticket for the cookie. Uses a meta refresh, since after an HTTP redirect the browser would still treat
// the next request as coming from the page with the link.
net::Page NotebookProxy::Enter(const net::HttpHead& request, const std::string& label) {
  auto credential = sessions_.Show(Credential::Kind::kNotebookTicket, net::QueryOf(request.target)["ticket"]);
  if (!credential || hosts_.LabelFor(credential->uid) != label)
    return Notice(request, 401, "This link has been used, or has run out. Open the notebook again.");
  net::Page page =
      Notice(request, 200, fmt::format("Opening {}…", credential->notebook.name), "0;url=" + credential->entrance);
  credential->kind = Credential::Kind::kNotebookCookie;
  page.headers.emplace_back("Set-Cookie",
                            fmt::format("{}={}; Path=/; HttpOnly; SameSite=Strict{}", CookieName(),
                                        sessions_.Issue(std::move(*credential)), hosts_.is_secure() ? "; Secure" : ""));
  return page;
}

net::Page NotebookProxy::Explain(const net::HttpHead& request, const Credential& credential, Error error) {
  const auto notebook = connector_.Connect(credential.visitor).and_then([&](client::Client client) {
    return client.GetOne(credential.notebook);
  });
  if (const Status opens = notebook ? CheckOpens(connector_, credential.visitor, *notebook) : Status(); !opens)
    error = opens.error();
  return Notice(request, 503, error.message + ".", "5", &credential);
}

bool NotebookProxy::Serve(const net::HttpHead& request, const std::string& label, const Visitor* vouched,
                          std::atomic<bool>& trusted) {
  if (request.path() == kTicketPath && request.method == "GET") return browser_.Answer(request, Enter(request, label));
  if (!hosts_.IsFromOwnOrigin(request))
    return browser_.Answer(
        request, Notice(request, 403, "A page of another site cannot reach a notebook. Open it from the dashboard."));
  for (const auto& [name, secret] : CookiesOf(request)) {
    auto credential = name == CookieName() ? sessions_.Show(Credential::Kind::kNotebookCookie, secret) : std::nullopt;
    if (!credential || hosts_.LabelFor(credential->uid) != label) continue;
    if (vouched != nullptr && credential->visitor.token.empty()) {
      if (vouched->name != credential->visitor.name) continue;
      credential->visitor.groups = vouched->groups;
    }
    trusted = true;
    const Status connected = Connect(secret, *credential);
    if (connected) return Relay(request, *credential);
    return browser_.Answer(request, Explain(request, *credential, connected.error()));
  }
  return browser_.Answer(
      request,
      Notice(request, 401,
             "You are not signed in to this notebook. Open it from the dashboard, or with `berth notebook open`."));
}

Status NotebookProxy::Connect(const std::string& cookie, const Credential& credential) {
  if (notebook_ && cookie == cookie_ && Uptime() < allowed_until_ && notebook_->IsIdle()) return {};
  notebook_.reset();
  Upstream upstream = BERTH_TRY(connector_.Reach(credential.visitor, credential.notebook, credential.uid));
  notebook_.emplace(std::move(upstream.stream), browser_.stream().fd());
  cookie_ = cookie;
  secret_ = std::move(upstream.secret);
  allowed_until_ = Uptime() + kAllowanceLasts;
  return {};
}

net::HttpHead NotebookProxy::Forwarded(net::HttpHead request) const {
  constexpr const char* kCodeServersCookie = "code-server-session";
  Strings cookies;
  for (const auto& [name, value] : CookiesOf(request)) {
    if (name != CookieName() && name != kCodeServersCookie) cookies.push_back(fmt::format("{}={}", name, value));
  }
  for (const char* name : {"Cookie", "Authorization", "Expect", "Forwarded", "X-Forwarded-Host"}) request.Remove(name);
  for (const std::string& name : private_headers_) request.Remove(name);
  if (!secret_.empty()) {
    cookies.push_back(fmt::format("{}={}", kCodeServersCookie, secret_));
    request.Set("Authorization", "token " + secret_);
  }
  if (!cookies.empty()) request.Set("Cookie", Join(cookies, "; "));
  request.Set("X-Forwarded-Proto", hosts_.is_secure() ? "https" : "http");
  return request;
}

// Rechecks the user's access periodically. Only a denial ends the connection, not an unreachable cluster.
bool NotebookProxy::IsStillAllowed(const Credential& credential) {
  if (!sessions_.Show(Credential::Kind::kNotebookCookie, cookie_)) return false;
  if (allowance_.valid()) return allowance_.wait_for(Duration(0)) != std::future_status::ready || allowance_.get();
  if (Uptime() < allowed_until_) return true;
  allowed_until_ = Uptime() + kAllowanceLasts;
  allowance_ = std::async(std::launch::async, [this, credential] {
    const auto again = connector_.Reach(credential.visitor, credential.notebook, credential.uid);
    const int status = again ? 200 : StatusFor(again.error());
    return status != 401 && status != 403 && status != 404;
  });
  return true;
}

bool NotebookProxy::Relay(const net::HttpHead& request, const Credential& credential) {
  net::ByteStream& browser = browser_.stream();
  net::ByteStream& notebook = notebook_->stream();
  const auto exchange = [&]() -> Result<net::HttpHead> {
    if (!request.Get("expect").empty()) BERTH_TRY(browser.Write(net::HttpHead{.status = 100}.Format()));
    BERTH_TRY(notebook.Write(Forwarded(request).Format()));
    BERTH_TRY(browser_.CopyBody(notebook, kPatience));
    return notebook_->ReadResponse(request, kPatience);
  };
  auto response = exchange();
  if (response && response->status == 101 && !request.upgrades) response = Fail("it changed the protocol unasked");
  if (!response) {
    notebook_.reset();
    return browser_.Answer(
        request, Notice(request, 502, fmt::format("The notebook does not answer: {}.", response.error().message)));
  }
  std::erase_if(response->headers, IsWideCookie);
  response->Set("Referrer-Policy", "same-origin");  // The notebook's host name is a secret.
  if (response->status == 101) {
    if (browser.Write(response->Format() + notebook_->TakeRest()) && notebook.Write(browser_.TakeRest()))
      net::Splice(browser, notebook, [&] { return IsStillAllowed(credential); });
    return false;
  }
  const bool stays = request.keeps_alive && response->keeps_alive;
  if (!stays) response->Set("Connection", "close");
  return browser.Write(response->Format()) && notebook_->CopyBody(browser, kPatience) && stays;
}

}  // namespace berth::dashboard
