package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// AWS is the name of Amazon EC2 in a configuration.
const AWS = "aws"

const (
	awsLabelTag   = "k8s.io/cluster-autoscaler/node-template/label/"
	awsClusterTag = "kubernetes.io/cluster/"
	// awsOwnerTag is the older tag, whose value is the cluster's name.
	awsOwnerTag = "KubernetesCluster"

	awsMaxFilterValues = 200
	awsMaxResults      = 1000
)

// The instance ID goes into a filter, where * and ? would be wildcards.
const awsID = `i-[0-9a-z]{1,32}`

var (
	awsProviderID = regexp.MustCompile(`^aws://[^/]*/([a-z0-9-]{0,64}/` + awsID + `)$`)
	awsIDs        = regexp.MustCompile(awsID)
)

type awsCloud struct {
	Options
	client *ec2.Client
	caller *caller
	// Both have keys of the form zone/id. While a zone is disrupted, EC2 answers only
	// the calls that list IDs of other zones, so byID takes over when byFilter fails.
	byFilter, byID *batcher[*ec2types.Instance]
}

func openAWS(ctx context.Context, options Options) (Identifier, error) {
	const remedy = "set region in settings.yaml, or AWS_REGION in the manager's environment"
	loading, cancel := context.WithTimeout(ctx, options.CallTimeout)
	defer cancel()
	settings, err := config.LoadDefaultConfig(loading, config.WithRegion(options.Region), config.WithEC2IMDSRegion())
	if err != nil {
		return nil, fmt.Errorf("loading the AWS settings: %w; where pods cannot reach the instance's metadata, %s", err, remedy)
	}
	options.Region = settings.Region
	if options.Region == "" {
		return nil, errors.New("the AWS region is unknown; " + remedy)
	}
	if _, err := settings.Credentials.Retrieve(loading); err != nil {
		return nil, fmt.Errorf("it has no AWS credentials: %w; kOps lets only the host network reach the instance's, so run the module "+
			"from this release's nodes.yaml and not in the manager, or give the manager a role or keys of its own", err)
	}
	c := &awsCloud{Options: options, caller: newCaller(options, classifyAWS)}
	c.client = ec2.NewFromConfig(settings, func(o *ec2.Options) {
		o.Retryer = aws.NopRetryer{}
		if options.Endpoint != "" {
			o.BaseEndpoint = &options.Endpoint
		}
	})
	c.byFilter = &batcher[*ec2types.Instance]{ctx: ctx, size: awsMaxFilterValues, whole: true, fetch: c.describeByFilter}
	c.byID = &batcher[*ec2types.Instance]{ctx: ctx, size: awsMaxFilterValues, scope: path.Dir, fetch: c.describeByID}
	return c, nil
}

func (c *awsCloud) Identify(ctx context.Context, node *corev1.Node) (*Identity, error) {
	parts := awsProviderID.FindStringSubmatch(node.Spec.ProviderID)
	if parts == nil {
		return nil, errProviderID(node, "aws:///<zone>/<instance ID>")
	}
	id := path.Base(parts[1])
	instance, err := c.byFilter.get(ctx, parts[1])
	if errors.Is(err, errStalled) {
		instance, err = c.byID.get(ctx, parts[1])
	}
	if errors.Is(err, errMissing) {
		return nil, condition.Blocked(ReasonNotFound,
			"EC2 lists no instance %s in %s; a new one can take minutes to appear, otherwise check the region and the account, or delete the Node", id, c.Region)
	} else if err != nil {
		return nil, err
	}
	state := cmp.Or(instance.State, &ec2types.InstanceState{Name: "in an unknown state"}).Name
	if state != ec2types.InstanceStateNameRunning && state != ec2types.InstanceStateNamePending {
		return nil, errNotRunning(id, string(state))
	}
	tags := map[string]string{}
	for _, tag := range instance.Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	if err := cmp.Or(c.checkCluster(id, tags), c.checkName(node, id, aws.ToString(instance.PrivateDnsName))); err != nil {
		return nil, err
	}
	identity := &Identity{
		Labels: map[string]string{}, Group: tags[GroupLabel], Lifecycle: string(instance.InstanceLifecycle),
		Interfaces: awsInterfaces(instance),
	}
	for tag, value := range tags {
		if key, isLabel := strings.CutPrefix(tag, awsLabelTag); isLabel {
			identity.Labels[key] = value
		}
	}
	return identity, nil
}

func (c *awsCloud) checkCluster(id string, tags map[string]string) error {
	owner := tags[awsOwnerTag]
	_, tagged := tags[awsClusterTag+c.ClusterName]
	switch {
	case owner == c.ClusterName || (owner == "" && tagged):
		return nil
	case owner != "":
		return condition.Blocked(ReasonRefused, "instance %s belongs to cluster %q, not to %s; delete the Node, or correct clusterName", id, owner, c.ClusterName)
	default:
		return condition.Blocked(ReasonRefused,
			"instance %s lacks the tag %s; "+
				"a new instance's tags can lag, otherwise add the tag, correct clusterName, or delete the Node", id, awsClusterTag+c.ClusterName)
	}
}

// awsInterfaces lists those of the first network card, on which device indexes are unique.
func awsInterfaces(instance *ec2types.Instance) []Interface {
	var interfaces []Interface
	for _, nic := range instance.NetworkInterfaces {
		if nic.Attachment == nil || aws.ToInt32(nic.Attachment.NetworkCardIndex) != 0 {
			continue
		}
		next := Interface{Index: int(aws.ToInt32(nic.Attachment.DeviceIndex))}
		for _, prefix := range nic.Ipv4Prefixes {
			next.IPv4 = append(next.IPv4, aws.ToString(prefix.Ipv4Prefix))
		}
		for _, prefix := range nic.Ipv6Prefixes {
			next.IPv6 = append(next.IPv6, aws.ToString(prefix.Ipv6Prefix))
		}
		// EC2 lists everything in any order.
		slices.Sort(next.IPv4)
		slices.Sort(next.IPv6)
		interfaces = append(interfaces, next)
	}
	slices.SortFunc(interfaces, func(a, b Interface) int { return cmp.Compare(a.Index, b.Index) })
	return interfaces
}

// describeByFilter is the usual call: a list of IDs cannot be paged, and fails as a whole if one is unknown.
func (c *awsCloud) describeByFilter(ctx context.Context, keys []string) (map[string]*ec2types.Instance, error) {
	found, filter := map[string]*ec2types.Instance{}, ec2types.Filter{Name: new("instance-id"), Values: instanceIDs(keys)}
	return found, c.caller.list(ctx, "DescribeInstances", "ec2:DescribeInstances", func(ctx context.Context, token string) (string, error) {
		request := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{filter}, MaxResults: aws.Int32(awsMaxResults)}
		if token != "" {
			request.NextToken = &token
		}
		return c.describe(ctx, request, keys, found)
	})
}

// describeByID asks again without the IDs that EC2 names as unknown or malformed.
func (c *awsCloud) describeByID(ctx context.Context, keys []string) (map[string]*ec2types.Instance, error) {
	found := map[string]*ec2types.Instance{}
	for ids := instanceIDs(keys); len(ids) > 0; {
		asked := len(ids)
		err := c.caller.call(ctx, "DescribeInstances", "ec2:DescribeInstances", func(ctx context.Context) error {
			_, err := c.describe(ctx, &ec2.DescribeInstancesInput{InstanceIds: ids}, keys, found)
			if refusal, ok := errors.AsType[smithy.APIError](err); ok && strings.HasPrefix(refusal.ErrorCode(), "InvalidInstanceID.") {
				unknown := awsIDs.FindAllString(refusal.ErrorMessage(), -1)
				ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(unknown, id) })
			}
			return err
		})
		if len(ids) == asked {
			return found, err
		}
	}
	return found, nil
}

// describe sends one request, adds its instances to found under their keys, and returns the token of the next page.
func (c *awsCloud) describe(ctx context.Context, request *ec2.DescribeInstancesInput, keys []string, found map[string]*ec2types.Instance) (string, error) {
	page, err := c.client.DescribeInstances(ctx, request)
	if err != nil {
		return "", err
	}
	instances := map[string]*ec2types.Instance{}
	for _, reservation := range page.Reservations {
		for _, instance := range reservation.Instances {
			instances[aws.ToString(instance.InstanceId)] = &instance
		}
	}
	for _, key := range keys {
		if instance := instances[path.Base(key)]; instance != nil {
			found[key] = instance
		}
	}
	return aws.ToString(page.NextToken), nil
}

func instanceIDs(keys []string) []string {
	ids := make([]string, len(keys))
	for i, key := range keys {
		ids[i] = path.Base(key)
	}
	return ids
}

func classifyAWS(err error) outcome {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		if _, isThrottle := retry.DefaultThrottleErrorCodes[refusal.ErrorCode()]; isThrottle {
			return throttled
		}
		if code := refusal.ErrorCode(); code == "NoSuchKey" || code == "NoSuchBucket" {
			return missing
		}
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		if status := response.HTTPStatusCode(); status == http.StatusUnauthorized || status == http.StatusForbidden {
			return denied
		}
	}
	return failed
}
