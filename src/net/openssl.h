// Smart pointers for OpenSSL objects, and conversion to and from PEM text.
#pragma once

#include <openssl/pem.h>

#include <memory>
#include <string>

namespace berth::net {

template <class T, auto kFree>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(kFree), kFree>>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;
using Bio = Owned<BIO, BIO_free>;

inline Bio Reading(const std::string& text) { return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))); }
inline Certificate ReadCertificate(const std::string& pem) {
  return Certificate(PEM_read_bio_X509(Reading(pem).get(), nullptr, nullptr, nullptr));
}
inline Key ReadKey(const std::string& pem, std::string passphrase = "") {
  return Key(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, nullptr, passphrase.data()));
}

template <class Write>
std::string Written(Write write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  write(bio.get());
  char* data = nullptr;
  const auto size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

}  // namespace berth::net
