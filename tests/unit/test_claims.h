// As much of Kubernetes' ResourceClaim controller as the fault runs need, and their check of allocations.
#pragma once

#include "unit/faulty_api.h"

namespace berth::testing {

// The names of the claims that a pod's status gives.
inline Strings ClaimsOf(const Value& pod) {
  Strings names{pod["status"]["extendedResourceClaimStatus"]["resourceClaimName"].text()};
  for (const Value& status : pod["status"]["resourceClaimStatuses"].items())
    names.push_back(status["resourceClaimName"].text());
  std::erase(names, "");
  return names;
}

// The devices that a kubelet would give the pod.
inline Strings DevicesOf(const FaultyApi& api, const Value& pod) {
  Strings devices;
  for (const std::string& name : ClaimsOf(pod)) {
    const Value claim = api.Get({"ResourceClaim", "default", name});
    EXPECT_EQ(ToJson(claim["status"]["reservedFor"]).find('"' + UidOf(pod) + '"') != std::string::npos, true)
        << "claim: " << name << " is not reserved for its pod";
    for (const Value& result : claim["status"]["allocation"]["devices"]["results"].items()) {
      EXPECT_EQ(result["pool"], pod["spec"]["nodeName"]) << "claim: " << name << " is on another node";
      devices.push_back(result["pool"].text() + result["device"].text());
    }
  }
  EXPECT_FALSE(devices.empty()) << "claim: " << KeyOf(pod).name << " is bound without devices";
  return devices;
}

class TestClaimController {
 public:
  TestClaimController(FaultStory& story, FaultyApi& api) : story_(story), api_(api) {}

  void Install() {
    api_.Put(MakeObject("DeviceClass", "gpu.nvidia.com", "spec: {extendedResourceName: nvidia.com/gpu}"));
    for (const int count : {1, 2, 4}) {
      api_.Put(MakeObject(
          "ResourceClaimTemplate", fmt::format("t{}", count),
          fmt::format("metadata: {{namespace: default}}, spec: {{spec: {{devices: {{requests: [{{name: g, exactly: "
                      "{{deviceClassName: gpu.nvidia.com, count: {}}}}}]}}}}}}",
                      count)));
    }
  }

  // Has the Job's pods claim their GPUs.
  static void UseTemplate(Value& job) {
    Value& pod = job.At("spec").At("template").At("spec");
    Value& container = pod.At("containers").items().front();
    const std::string name = "t" + container["resources"]["limits"][kGpu].text();
    container.Erase("resources");
    pod.At("resourceClaims") = Value::List({Value::Map({{"name", "g"}, {"resourceClaimTemplateName", name}})});
  }

  void Step() {
    if (seen_ == api_.revision() || story_.GoesWrong(40)) return;
    seen_ = api_.revision();
    for (const Value* pod : api_.All("Pod")) {
      if (!(*pod)["spec"]["resourceClaims"].is_null() && ClaimsOf(*pod).empty()) MakeClaim(*pod);
    }
    for (const Value* claim : api_.All("ResourceClaim")) {
      const Value pod = api_.Get(*OwnerOf(*claim));
      if (pod.is_null() || HasFinished(pod)) api_.Erase(KeyOf(*claim));
    }
  }

 private:
  void MakeClaim(Value pod) {
    const std::string name = KeyOf(pod).name + "-g";
    const std::string& from = pod["spec"]["resourceClaims"].items().front()["resourceClaimTemplateName"].text();
    Value claim = MakeObject("ResourceClaim", name, "metadata: {namespace: default}");
    claim.At("spec") = api_.Get({"ResourceClaimTemplate", "default", from})["spec"]["spec"];
    claim.At("metadata")
        .At("ownerReferences")
        .Append(Value::Map({{"kind", "Pod"}, {"name", KeyOf(pod).name}, {"uid", UidOf(pod)}}));
    api_.Put(std::move(claim));
    pod.At("status").At("resourceClaimStatuses").Append(Value::Map({{"name", "g"}, {"resourceClaimName", name}}));
    api_.Put(std::move(pod));
  }

  FaultStory& story_;
  FaultyApi& api_;
  std::int64_t seen_ = 0;
};

}  // namespace berth::testing
