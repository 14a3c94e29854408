# The shipped application's own part of the stack: who shares revenue, and its image and video providers.
# CloudFormation cannot include parameters, so template.yaml declares those.

Mappings:
  Revenue:
    Sharing:
      # The claim that names a user's organisation, such as org_id. Empty: everyone sees the same revenue.
      OrganisationClaim: ""

Conditions:
  HasOrganisations: !Not [!Equals [!FindInMap [Revenue, Sharing, OrganisationClaim], ""]]
  UsesBedrock: !Not [!Equals [!Ref BedrockRegion, ""]]
  UsesReplicate: !Not [!Equals [!Ref ReplicateSecretArn, ""]]
  VideoGoesToOwnBucket: !And [!Equals [!Ref BedrockVideoBucket, ""], !Equals [!Ref BedrockRegion, !Ref AWS::Region]]
  UsesBedrockVideo: !And
    - !Condition UsesBedrock
    - !Or [!Condition VideoGoesToOwnBucket, !Not [!Equals [!Ref BedrockVideoBucket, ""]]]

Functions:
  Variables:
    REVENUE_ORGANISATION_CLAIM: !FindInMap [Revenue, Sharing, OrganisationClaim]
    BEDROCK_REGION: !Ref BedrockRegion
    BEDROCK_VIDEO_BUCKET: &video-bucket !If [VideoGoesToOwnBucket, !Ref Bucket, !Ref BedrockVideoBucket]
    REPLICATE_SECRET_ARN: !Ref ReplicateSecretArn
    IMAGE_MODELS: !Ref ImageModels
    EDIT_MODELS: !Ref EditModels
    VIDEO_MODELS: !Ref VideoModels

WorkerFunction:
  Permissions:
    - !If
      - UsesBedrock
      - Action: bedrock:InvokeModel
        Resource:
          - !Sub arn:${AWS::Partition}:bedrock:${BedrockRegion}::foundation-model/stability.*
          - !Sub arn:${AWS::Partition}:bedrock:${BedrockRegion}::foundation-model/luma.*
          - !Sub arn:${AWS::Partition}:bedrock:${BedrockRegion}:${AWS::AccountId}:project/default
      - !Ref AWS::NoValue
    - !If
      - UsesBedrockVideo
      - Action: bedrock:InvokeModel # It also covers StartAsyncInvoke.
        Resource: !Sub arn:${AWS::Partition}:bedrock:${BedrockRegion}:${AWS::AccountId}:async-invoke/*
      - !Ref AWS::NoValue
    - !If
      - UsesBedrockVideo
      - Action: [s3:GetObject, s3:PutObject] # Bedrock writes the video as the caller.
        Resource: !Sub ["arn:${AWS::Partition}:s3:::${Videos}/bedrock/*", { Videos: *video-bucket }]
      - !Ref AWS::NoValue
    - !If
      - UsesBedrockVideo
      - Action: s3:ListBucket
        Resource: !Sub ["arn:${AWS::Partition}:s3:::${Videos}", { Videos: *video-bucket }]
        Condition:
          StringLike: { s3:prefix: bedrock/* }
      - !Ref AWS::NoValue
    # A video stays where it was ordered when a deploy changes the region or the bucket. The table's name marks it as ours.
    - !If
      - UsesBedrockVideo
      - Action: bedrock:GetAsyncInvoke
        Resource: !Sub arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:async-invoke/*
      - !Ref AWS::NoValue
    - !If
      - UsesBedrockVideo
      - Action: [s3:GetObject, s3:PutObject]
        Resource: !Sub arn:${AWS::Partition}:s3:::*/bedrock/${Table}/*
        Condition:
          StringEquals: { s3:ResourceAccount: !Ref AWS::AccountId }
      - !Ref AWS::NoValue
    - !If
      - UsesBedrockVideo
      - Action: s3:ListBucket
        Resource: !Sub arn:${AWS::Partition}:s3:::*
        Condition:
          StringEquals: { s3:ResourceAccount: !Ref AWS::AccountId }
          StringLike: { s3:prefix: !Sub "bedrock/${Table}/*" }
      - !Ref AWS::NoValue
    - !If
      - UsesReplicate
      - Action: secretsmanager:GetSecretValue
        Resource: !Ref ReplicateSecretArn
      - !Ref AWS::NoValue

Outputs:
  OrganisationClaim:
    Condition: HasOrganisations
    Description: Tells lamplit-revenue that each organisation has its own revenue.
    Value: !FindInMap [Revenue, Sharing, OrganisationClaim]
