#include "controller/certificate.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

#include "net/openssl.h"

namespace berth::controller {
namespace {

bool IsAddress(const std::string& host) {
  std::array<unsigned char, 16> bytes{};
  return inet_pton(AF_INET, host.c_str(), bytes.data()) == 1 || inet_pton(AF_INET6, host.c_str(), bytes.data()) == 1;
}

}  // namespace

Result<KeyPair> MakeCertificate(const KeyPair* issuer, const Strings& hosts, Time now, Duration lifetime) {
  const net::Key key(EVP_EC_gen("P-256"));
  const net::Certificate made(X509_new());
  const net::Certificate parent = issuer != nullptr ? net::ReadCertificate(issuer->certificate) : nullptr;
  const net::Key parent_key = issuer != nullptr ? net::ReadKey(issuer->key) : nullptr;
  std::uint64_t serial = 0;
  if (!key || RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) != 1)
    return Fail("cannot make a key");
  X509* signer = parent ? parent.get() : made.get();
  const auto seconds = [](Time time) { return std::chrono::floor<Seconds>(time).time_since_epoch().count(); };
  X509_set_version(made.get(), X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made.get()), serial);
  ASN1_TIME_set(X509_getm_notBefore(made.get()), seconds(now - std::chrono::hours(1)));  // Allows for clock skew.
  ASN1_TIME_set(X509_getm_notAfter(made.get()), seconds(now + lifetime));
  const std::string name = parent ? "berth" : fmt::format("berth authority {:x}", serial);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(made.get(), X509_get_subject_name(signer));
  X509_set_pubkey(made.get(), key.get());

  Strings names;
  for (const std::string& host : hosts) names.push_back((IsAddress(host) ? "IP:" : "DNS:") + host);
  std::vector<std::pair<int, std::string>> extensions{
      {NID_basic_constraints, parent ? "critical,CA:FALSE" : "critical,CA:TRUE"},
      {NID_key_usage, parent ? "critical,digitalSignature" : "critical,keyCertSign,digitalSignature"},
      {NID_subject_key_identifier, "hash"}};
  if (parent)
    extensions.insert(extensions.end(), {{NID_authority_key_identifier, "keyid"},
                                         {NID_ext_key_usage, "serverAuth"},
                                         {NID_subject_alt_name, Join(names, ",")}});
  X509V3_CTX context;
  X509V3_set_ctx(&context, signer, made.get(), nullptr, nullptr, 0);
  for (const auto& [id, text] : extensions) {
    const net::Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, text.c_str()));
    if (!extension || X509_add_ext(made.get(), extension.get(), -1) != 1)
      return Fail("cannot put {} in a certificate", Quoted(text));
  }
  if (X509_sign(made.get(), parent ? parent_key.get() : key.get(), EVP_sha256()) == 0)
    return Fail("cannot sign a certificate");
  return KeyPair{net::Written([&](BIO* out) { PEM_write_bio_X509(out, made.get()); }), net::Written([&](BIO* out) {
                   PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                 })};
}

std::optional<Time> ValidUntil(const KeyPair& pair, const KeyPair* issuer, const Strings& hosts) {
  const net::Certificate certificate = net::ReadCertificate(pair.certificate);
  const net::Certificate signer = net::ReadCertificate((issuer != nullptr ? *issuer : pair).certificate);
  const net::Key key = net::ReadKey(pair.key);
  bool sound = certificate && signer && key && X509_check_private_key(certificate.get(), key.get()) == 1 &&
               X509_verify(certificate.get(), X509_get0_pubkey(signer.get())) == 1;
  for (const std::string& host : hosts) {
    sound = sound && (IsAddress(host) ? X509_check_ip_asc(certificate.get(), host.c_str(), 0)
                                      : X509_check_host(certificate.get(), host.data(), host.size(), 0, nullptr)) == 1;
  }
  ERR_clear_error();  // A libcurl that shares this OpenSSL would mistake leftover errors for its own.
  std::tm parts{};
  if (!sound || ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &parts) != 1) return std::nullopt;
  return Time(Seconds(timegm(&parts)));
}

std::string FirstCertificate(const std::string& bundle) {
  const std::string first = bundle.substr(0, bundle.find("-----BEGIN", 1));
  const bool is_readable = net::ReadCertificate(first) != nullptr;
  ERR_clear_error();
  return is_readable ? first : "";
}

}  // namespace berth::controller
